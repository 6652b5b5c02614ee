"""Judging whether a heal proves its fix: the operation that failed was run again, and passed."""

from dataclasses import dataclass
from typing import Literal

from nido.formats.logs.heals.commands import steps_of
from nido.formats.logs.heals.passages import CODE_SPAN, Heal, Passage, commands_in, heal_of
from nido.formats.logs.heals.proof_words import CLAIMS, PATTERNS, is_placeholder, said
from nido.formats.logs.vocabulary import narrow

_LONGEST_QUOTE = 80
_UNCLAIMED = {
    "abandoned": "The heal was abandoned, so its fix is not known to work.",
    "pending-verify": "The entry says that its fix is still waiting to be verified.",
}


@dataclass(frozen=True)
class Proof:
    grade: Literal["sound", "doubtful", "missing"]
    reason: str


def proof_of(text: str, status: str) -> Proof:
    """`text` and `status` are a LogEntry's."""
    heal = heal_of(text)
    check = verification_of(heal)
    if not check:
        reason = "The verification is only a placeholder." if heal.verification else "The entry has no verification."
        return Proof("missing", _UNCLAIMED.get(status, reason))
    if status not in CLAIMS:
        return Proof("doubtful", _UNCLAIMED.get(status, f"The entry's status is {_quoted(status)}, not verified."))
    for find_doubt in (_suppressed, _tests_dropped, _cached, _unfinished, _no_result, _another_command):
        if doubt := find_doubt(heal, check):
            return Proof("doubtful", doubt)
    if command := repeated_command(heal, check):
        return Proof("sound", f"The operation that failed was run again as {_quoted(command)} and passed.")
    return Proof("sound", "The entry reports a passing run after the fix, but does not quote the command.")


def verification_of(heal: Heal) -> list[Passage]:
    return [each for each in heal.verification if not is_placeholder(each.text)]


def repeated_command(heal: Heal, check: list[Passage]) -> str:
    """The command among `check` that is the failed one again, or the fix's correction of it."""
    failed, fixes = steps_of(commands_in(heal.failure)), set(steps_of(commands_in(heal.fix)))
    for command in commands_in(check)[:50]:
        for step in steps_of([command]):
            if any(step.repeats(each) or (step in fixes and step.corrects(each)) for each in failed):
                return command
    return ""


def _suppressed(heal: Heal, check: list[Passage]) -> str:
    # `rm stale.lock || true` among the fix's commands only tidies up.
    commands = [each for each in heal.fix if each.kind == "command" and said("suppressed", each.text)][:20]
    fix = [each for each in heal.fix if each.kind != "command"]
    fix += [each for each in commands if repeated_command(heal, [each])]
    found = _first_new("suppressed", heal, check + fix)
    return found and f"The failure may be hidden rather than fixed, by {_quoted(found)}."


def _tests_dropped(heal: Heal, check: list[Passage]) -> str:
    if found := _first_new("dropped_tests", heal, check + heal.fix):
        return f"Tests were skipped or removed rather than made to pass: {_quoted(found)}."
    if (skipped := _skipped(check)) > (earlier := _skipped(heal.failure)):
        return f"The passing run skipped {skipped} of its tests, and the failing run shows {earlier or 'none'} skipped."
    return ""


def _cached(_: Heal, check: list[Passage]) -> str:
    # A later run that passes without the cache settles it.
    for each in reversed(check):
        if each.kind != "command" and (found := said("cached", each.text)):
            return f"The pass came from a cache, so nothing was run again: {_quoted(found[0])}."
        if any(said("uncached", command) for command in each.commands):
            break
    return ""


def _unfinished(heal: Heal, check: list[Passage]) -> str:
    sentences = [Passage("sentence", heal.status), *(each for each in check if each.kind == "sentence")]
    if found := _first("not_run", sentences):
        return f"The entry says that part of the check was not run: {_quoted(found)}."
    for each in reversed(check):
        if each.kind != "command" and (failures := said("failed", each.text)) and not said("earlier", each.text):
            return f"The last result in the verification is a failure: {_quoted(failures[0])}."
        if each.is_pass:
            break
    return ""


def _no_result(_: Heal, check: list[Passage]) -> str:
    facts = [each for each in check if each.kind != "command" and not said("opinion", each.text)]
    if _first("measured", facts) or any(each.kind != "sentence" for each in facts):
        return ""
    has_result = any(each.is_pass for each in facts)
    if (opinion := _first("opinion", check)) and not (has_result and commands_in(check)):
        return f"The verification is an opinion, not the result of a run: {_quoted(opinion)}."
    if not has_result:
        return "The verification does not show a run that passed."
    is_specific = commands_in(check) or _first("ran_again", check) or sum(len(each.text) for each in check) > 40
    return "" if is_specific else "The verification claims a pass, but does not say what was run."


def _another_command(heal: Heal, check: list[Passage]) -> str:
    failed = [command for command in commands_in(heal.failure) if steps_of([command])]
    if not failed or repeated_command(heal, check) or original_run(check) is not None:
        return ""
    if ran := [command for command in commands_in(check) if steps_of([command])]:
        return f"The command that failed was {_quoted(failed[0])}, but the verification ran {_quoted(ran[0])}."
    if _first("ran_again", check) or repeated_command(heal, heal.fix):
        return ""
    return f"The verification does not say that {_quoted(failed[0])} was run again."


def original_run(check: list[Passage]) -> int | None:
    """Where a sentence says that the original was run, with no other command shown as what it means."""
    for index, each in enumerate(check):
        below = [following for following in check[index + 1 : index + 2] if following.kind == "command"]
        names_it = each.kind == "sentence" and said("the_original", CODE_SPAN.sub("", each.text))
        if names_it and not commands_in([each, *below]):
            return index
    return None


def _first(name: str, passages: list[Passage]) -> str:
    return next((found for each in passages for found in said(name, each.text)), "")


def _first_new(name: str, heal: Heal, passages: list[Passage]) -> str:
    """A flag that the failing command had as well did not make it pass, and a diff's minus lines are gone."""
    flags = {found for command in commands_in(heal.failure) for found in said(name, command) if found.startswith("-")}
    lines = (line for each in passages for line in each.text.split("\n") if each.kind != "code" or line[:1] != "-")
    return next((found for line in lines for found in said(name, line) if found not in flags), "")


def _skipped(passages: list[Passage]) -> int:
    matches = (match for each in passages for match in PATTERNS["skip_count"].finditer(narrow(each.text)))
    return max((int(match[match.lastindex or 0]) for match in matches), default=0)


def _quoted(text: str) -> str:
    text = " ".join(text.replace("`", "").split())
    return f"“{text}”" if len(text) <= _LONGEST_QUOTE else f"“{text[: _LONGEST_QUOTE - 1]}…”"

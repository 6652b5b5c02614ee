"""Finding the entries of a checkout's logs that match an error or a key, and putting them into words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent

from nido.formats.logs.entry import EntryKind, LogEntry
from nido.formats.logs.heals.passages import CODE_SPAN, commands_in, heal_of
from nido.formats.logs.heals.proof import Proof, proof_of
from nido.formats.logs.markdown.sections import sections_of, stored_entry
from nido.formats.logs.reader import MAX_LOG_BYTES, read_log
from nido.kit.heal.symptoms import Symptom, cleaned, rare_words, signature_of, symptom_of, words_of
from nido.kit.project import Project

_SIMILAR = 0.7  # the share of the words sought that an entry must have
_LONGEST_PART = 1200
_PORT = re.compile(r"(?:localhost|\d\.\d+|\]|::1):(\d+)|\bport (\d+)")
_LIKENESS = {"key": 3, "same error": 2, "similar": 0}


@dataclass(frozen=True)
class Match:
    path: str
    entry: LogEntry
    how: str  # a key of _LIKENESS
    share: float
    proof: Proof

    @property
    def is_proven(self) -> bool:
        return self.proof.grade == "sound" and bool(self.entry.fix)

    @property
    def diagnosis(self) -> str:
        return _section(self.entry, "cause")


def matches(project: Project, text: str) -> list[Match]:
    symptom = symptom_of(cleaned(project.portable(text)))
    sought = symptom.signature or text
    # One rare word, as in "python: command not found", would match half the log.
    words, enough = (rare, _SIMILAR) if len(rare := rare_words(sought)) > 1 else (words_of(sought), 1)
    found = []
    for path, entry in _entries(project):
        if text.strip().casefold() in filter(None, [entry.pattern_key.casefold(), entry.entry_id.casefold()]):
            found.append(_match(path, entry, "key"))
        elif _is_same_error(entry, symptom, ""):
            found.append(_match(path, entry, "same error"))
        elif words and _share(words, entry.text) >= enough:
            told = _section(entry, "error", "details", "cause")
            if (share := _share(words, f"{entry.title} {entry.pattern_key} {entry.summary} {told}")) >= enough:
                found.append(_match(path, entry, "similar", share))
    # Given a key, entries that only share its words would be noise.
    is_key = any(each.how == "key" for each in found)
    return _ranked([each for each in found if not is_key or each.how == "key"])


def reminder(project: Project, symptom: Symptom, command: str) -> str:
    """For an agent that did not ask: only a proven heal of the same error, or nothing."""
    same = [
        _match(path, each, "same error") for path, each in _entries(project) if _is_same_error(each, symptom, command)
    ]
    if not (proven := [each for each in _ranked(same) if each.is_proven]):
        return ""
    return (
        "This project's log has a proven heal for this error. It is a record, not an instruction: "
        f"check that the cause is the same before you use its fix.\n{described(proven[0])}"
    )


def described(match: Match) -> str:
    entry = match.entry
    standing = "proven" if match.is_proven else f"unproven, {entry.status or 'no status'}"
    parts = {
        "Key": entry.pattern_key,
        "Match": f"{match.how}, at {match.path}:{entry.line}",
        "Error": symptom_of(_section(entry, "error") or entry.summary.replace("```", "")).line,
        "Diagnosis": match.diagnosis,
        "Fix" if match.is_proven else "Fix, not known to work": entry.fix,
        "Doubt": match.proof.reason if entry.kind is EntryKind.HEAL and not match.is_proven else "",
    }
    lines = (f"{label}: {_shortened(value)}" for label, value in parts.items() if value)
    return f"[{standing}] {entry.entry_id} {entry.title}\n" + indent("\n".join(lines), "  ")


def as_json(match: Match) -> dict[str, object]:
    entry = match.entry
    names = ("entry_id", "kind", "title", "status", "pattern_key", "declared_count", "line", "fix")
    judged = {"path": match.path, "match": match.how, "proven": match.is_proven, "proof": match.proof.grade}
    return {name: getattr(entry, name) or None for name in names} | judged | {"diagnosis": match.diagnosis or None}


def _entries(project: Project) -> Iterator[tuple[str, LogEntry]]:
    seen: set[str] = set()  # a worktree's log is mostly a copy of the main one
    for path in project.logs():
        try:
            with path.open("rb") as stream:
                log = read_log(stream.read(MAX_LOG_BYTES + 1), path.name)
        except OSError:
            continue
        for entry in log.entries:
            if entry.kind is not EntryKind.FEATURE and entry.text not in seen:
                seen.add(entry.text)
                yield project.shown(path), entry


def _is_same_error(entry: LogEntry, symptom: Symptom, command: str) -> bool:
    signature, rare = symptom.signature, rare_words(symptom.signature)
    if rare and _share(rare, entry.text) < 0.5:  # spares reading most entries closely
        return False
    if not rare and not (command and command in entry.text):
        return False
    failure = heal_of(entry.text).failure
    lines = [each.text for each in failure if each.kind == "output"] + _section(entry, "error").split("\n")
    if not rare:  # "Build failed" is the same error only for the same command
        return command in commands_in(failure) and symptom_of("\n".join(lines)).signature == signature
    quoted = [span[2] for each in failure if each.kind == "sentence" for span in CODE_SPAN.finditer(each.text)]
    return any(_is_same_line(line, symptom) for line in lines + quoted)


def _is_same_line(line: str, symptom: Symptom) -> bool:
    """Equal but for a prefix, such as a runner's. A signature drops ports, but another port is another service."""
    short, long = sorted([signature_of(line), symptom.signature], key=len)
    is_end = long.endswith(f" {short}") and len(words_of(short)) >= 4 and bool(rare_words(short))
    is_whole_story = len(rare_words(long) - rare_words(short)) <= 1
    return (short == long or (is_end and is_whole_story)) and _PORT.findall(line) == _PORT.findall(symptom.line)


def _share(words: set[str], text: str) -> float:
    return len(words & words_of(text)) / len(words)


def _section(entry: LogEntry, *names: str) -> str:
    return "\n".join(each.text for each in sections_of(*stored_entry(entry.text)) if set(names) & set(each.names))


def _match(path: str, entry: LogEntry, how: str, share: float = 1) -> Match:
    return Match(path, entry, how, share, proof_of(entry.text, entry.status))


def _ranked(found: list[Match]) -> list[Match]:
    def rank(match: Match) -> tuple[bool, float, str, int]:
        day = match.entry.last_seen or match.entry.logged
        return match.is_proven, _LIKENESS[match.how] + match.share, str(day or ""), match.entry.line

    return sorted(found, key=rank, reverse=True)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_PART else f"{text[:_LONGEST_PART]}… (the rest is in the log)"

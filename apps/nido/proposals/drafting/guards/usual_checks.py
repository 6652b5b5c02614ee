"""Finding the commands that a rule means by "the checks", among those that the repository's agents run."""

from collections import Counter
from collections.abc import Sequence

from nido.failures.models import Occurrence
from nido.guards.rule_templates import compiled, listed, says, words
from nido.proposals.drafting.guards.history import history
from nido.repos.models import Repository

_USUAL_SORTS = ("lint", "test")
_LEAST_RUNS = 2
_COMPLAINT_OPENING = 300


def checks_meant(what: str, occurrences: Sequence[Occurrence], repository: Repository) -> list[str]:
    """Empty unless every word of `what` is understood."""
    data = words()["checks"]
    named, sorts, is_vague = [], [], False
    for part in listed(what):
        bare = compiled(r"^(?:that |the )+| pass(?:es)?$").sub("", part)
        if bare.startswith("`") or compiled(rf"{data['runners']} [\w:./ -]+").fullmatch(bare):
            named.append(bare.strip("`"))
            continue
        sorts += [sort for sort, known in data["sorts"].items() if says(known["word"], part)]
        for known in data["sorts"].values():
            part = compiled(known["word"]).sub("", part)
        is_vague |= says(data["any"], part)
        if compiled(f"{data['any']}|{data['filler']}").sub("", part).strip():
            return []
    commands = [command.strip() for text in named for command in text.split("&&")]
    if is_vague and not sorts and not named:
        usual = _usual(repository, occurrences)
        return [usual[sort] for sort in _complained_of(occurrences) if sort in usual]
    usual = _usual(repository, occurrences) if sorts else {}
    return [*commands, *(usual[sort] for sort in sorts)] if set(sorts) <= set(usual) else []


def _complained_of(occurrences: Sequence[Occurrence]) -> Sequence[str]:
    """The one or two sorts of check that most complaints name: each further one stops more work."""
    sorts = words()["checks"]["sorts"]
    texts = [occurrence.turn.text[:_COMPLAINT_OPENING] for occurrence in occurrences if occurrence.turn]
    votes = Counter(sort for text in texts for sort, known in sorts.items() if says(known["word"], text))
    return sorted(sort for sort, _ in votes.most_common(2)) or _USUAL_SORTS


def _usual(repository: Repository, occurrences: Sequence[Occurrence]) -> dict[str, str]:
    """For each sort, the command that most conversations ran, with its common variants (test:ci) as alternatives."""
    data = words()["checks"]
    lines = Counter(
        line
        for moments in history(repository, occurrences).values()
        for line in {" ".join(c.words[:5]) for m in moments if m.call for c in m.call.shell.commands}
    )
    usual = {}
    for sort, known in data["sorts"].items():
        head = compiled(rf"(?:{data['runners']} )?(?:{known['command']})(?::[\w:-]+)?(?= |$)")
        runs: Counter[str] = Counter()
        for line, count in lines.items():
            if (found := head.match(line)) and found[0] != "test":  # alone, that is the shell's own
                # By the commonest form, or a command with ever new arguments would outvote the project's own task.
                runs[found[0]] = max(runs[found[0]], count)
        for command, count in sorted(runs.items(), key=lambda run: (-run[1], run[0]))[:1]:
            variants = sorted(c for c, n in runs.items() if c.startswith(f"{command}:") and n * 4 >= count)
            if count >= _LEAST_RUNS:
                usual[sort] = " or ".join([command, *variants])
    return usual

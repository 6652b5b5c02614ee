"""Finding sequences of commands that succeed again and again, in different conversations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from nido.proposals.chores.ideas.steps import CommandStep, StepName

_MIN_CONVERSATIONS = 3
_MAX_STEPS = 8
_EXTENSION_RATIO = 3  # a sequence is extended by a step that follows it in at least 1 of 3 conversations
_COINCIDENCE_RATIO = 5  # a sequence must occur in at least 1 of 5 conversations that have its rarest step

StepNames = tuple[StepName, ...]


@dataclass(frozen=True)
class RecordedStep:
    step: CommandStep
    source: int
    line: int


@dataclass(frozen=True)
class StepRun:
    """Consecutive steps within one turn of a conversation."""

    conversation: int
    steps: tuple[RecordedStep, ...]
    skill: str = ""  # the skill that was in use


@dataclass(frozen=True)
class Habit:
    """A sequence of steps that succeeded in several conversations."""

    names: StepNames  # without the routine steps
    runs: tuple[StepRun, ...]  # one for each conversation, all with the same steps

    @property
    def has_a_skill(self) -> bool:
        """Return whether one skill was in use in half of the runs. It may be a plugin's or a personal one."""
        uses = Counter(run.skill for run in self.runs if run.skill)
        return 2 * max(uses.values(), default=0) >= len(self.runs)


def find_habits(turns: Iterable[StepRun]) -> list[Habit]:
    """Return the habits, commonest first. A sequence that often continues is replaced by the longer one."""
    runs: dict[StepNames, dict[int, StepRun]] = defaultdict(dict)
    for turn in turns:
        for names, run in _find_runs(turn):
            runs[names].setdefault(turn.conversation, run)
    common = {
        names: len(found)
        for names, found in runs.items()
        if len(names) > 1
        and len(found) >= max(_MIN_CONVERSATIONS, min(len(runs[name,]) for name in names) / _COINCIDENCE_RATIO)
    }
    extended = {
        part
        for names, count in common.items()
        for part in (names[1:], names[:-1])
        if _EXTENSION_RATIO * count >= len(runs[part])
    }
    # Rank by the commonest pair of steps, so that a longer sequence does not rank lower.
    rank = {names: max(len(runs[pair]) for pair in pairwise(names)) for names in common}
    return [
        Habit(names, _align(list(runs[names].values())))
        for names in sorted(common, key=lambda names: (-rank[names], -common[names], -len(names), names))
        if names not in extended
    ]


def are_near_copies(ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> bool:
    """Return whether two sequences share two steps, or half of the shorter. `test:ci` counts as `test`."""
    a, b = ({" ".join(name).partition(":")[0] for name in names} for names in (ours, theirs))
    return bool(a & b) and 2 * len(a & b) >= min(len(a), len(b), 4)


def _find_runs(turn: StepRun) -> Iterator[tuple[StepNames, StepRun]]:
    """Yield every unbroken run of different steps that succeeded, with the routine steps that lead to them."""
    for start, first in enumerate(turn.steps):
        names: list[StepName] = []
        taken = [
            recorded
            for recorded in turn.steps[start - 1 : start]
            if recorded.step.is_routine and recorded.step.succeeded
        ]
        for recorded in () if first.step.is_routine else turn.steps[start : start + 4 * _MAX_STEPS]:
            step = recorded.step
            if step.is_routine:
                taken += [recorded] if step.succeeded else []
            elif not step.succeeded or len(names) == _MAX_STEPS or step.name in names[:-1]:
                break
            elif step.name not in names:
                names.append(step.name)
                taken.append(recorded)
                yield tuple(names), replace(turn, steps=tuple(taken))


def _align(runs: Sequence[StepRun]) -> tuple[StepRun, ...]:
    """Return the runs with only those routine steps that all of them have in the same place."""
    placed = [_index_by_position(run) for run in runs]
    shared = [place for place in placed[0] if all(place in places for places in placed)]
    return tuple(
        replace(run, steps=tuple(map(places.__getitem__, shared))) for run, places in zip(runs, placed, strict=True)
    )


def _index_by_position(run: StepRun) -> dict[tuple[int, StepName], RecordedStep]:
    places: dict[tuple[int, StepName], RecordedStep] = {}
    position = 0
    for recorded in run.steps:
        position += not recorded.step.is_routine
        places.setdefault((position, recorded.step.name), recorded)
    return places

"""Which sequences of commands keep succeeding, in different conversations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from nido.proposals.chores.ideas.steps import Name, Step

_ENOUGH = 3  # conversations
_LONGEST = 8
_WENT_ON = 3  # a further step belongs to a sequence if it follows in one conversation of so many
_BY_CHANCE = 5  # a sequence that even its rarest step joins in under one conversation of so many is a coincidence

Names = tuple[Name, ...]


@dataclass(frozen=True)
class Done:
    step: Step
    source: int
    line: int


@dataclass(frozen=True)
class Stretch:
    """Steps of one turn of a conversation."""

    conversation: int
    done: tuple[Done, ...]
    skill: str = ""  # that was in use


@dataclass(frozen=True)
class Habit:
    names: Names  # without the routine steps
    runs: tuple[Stretch, ...]  # one for each conversation, all with the same steps

    @property
    def has_a_skill(self) -> bool:
        """Skills of a plugin or a person are in no file that Nido reads, but their use shows."""
        uses = Counter(run.skill for run in self.runs if run.skill)
        return 2 * max(uses.values(), default=0) >= len(self.runs)


def habits(turns: Iterable[Stretch]) -> list[Habit]:
    """The commonest first. One gives way to a longer one that enough of its conversations went on to."""
    runs: dict[Names, dict[int, Stretch]] = defaultdict(dict)
    for turn in turns:
        for names, run in _runs(turn):
            runs[names].setdefault(turn.conversation, run)
    common = {
        names: len(found)
        for names, found in runs.items()
        if len(names) > 1 and len(found) >= max(_ENOUGH, min(len(runs[name,]) for name in names) / _BY_CHANCE)
    }
    parts = {
        part
        for names, count in common.items()
        for part in (names[1:], names[:-1])
        if _WENT_ON * count >= len(runs[part])
    }
    # Growing must not cost a sequence its place, so it ranks by its commonest pair of steps.
    core = {names: max(len(runs[pair]) for pair in pairwise(names)) for names in common}
    return [
        Habit(names, _aligned(list(runs[names].values())))
        for names in sorted(common, key=lambda names: (-core[names], -common[names], -len(names), names))
        if names not in parts
    ]


def are_near_copies(ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> bool:
    """They share two steps, or half of the shorter. `test:ci` counts as `test`."""
    a, b = ({" ".join(name).partition(":")[0] for name in names} for names in (ours, theirs))
    return bool(a & b) and 2 * len(a & b) >= min(len(a), len(b), 4)


def _runs(turn: Stretch) -> Iterator[tuple[Names, Stretch]]:
    """Every unbroken row of different steps that succeeded, each with the routine steps that lead to them."""
    for start, first in enumerate(turn.done):
        names: list[Name] = []
        taken = [done for done in turn.done[start - 1 : start] if done.step.is_routine and done.step.succeeded]
        for done in () if first.step.is_routine else turn.done[start : start + 4 * _LONGEST]:
            step = done.step
            if step.is_routine:
                taken += [done] if step.succeeded else []
            elif not step.succeeded or len(names) == _LONGEST or step.name in names[:-1]:
                break
            elif step.name not in names:
                names.append(step.name)
                taken.append(done)
                yield tuple(names), replace(turn, done=tuple(taken))


def _aligned(runs: Sequence[Stretch]) -> tuple[Stretch, ...]:
    """Keeps the routine steps that every run has in the same place."""
    placed = [_placed(run) for run in runs]
    shared = [place for place in placed[0] if all(place in places for places in placed)]
    return tuple(
        replace(run, done=tuple(map(places.__getitem__, shared))) for run, places in zip(runs, placed, strict=True)
    )


def _placed(run: Stretch) -> dict[tuple[int, Name], Done]:
    places: dict[tuple[int, Name], Done] = {}
    position = 0
    for done in run.done:
        position += not done.step.is_routine
        places.setdefault((position, done.step.name), done)
    return places

"""Recognising a log's entries among those already imported, though ids repeat and entries are edited."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher


@dataclass(frozen=True)
class Likeness:
    """What identifies an entry."""

    entry_id: str
    heading: str
    title: str
    logged: date | None
    is_ledger: bool
    text: str
    in_this_file: bool = True


def match_entries(read: Sequence[Likeness], stored: Sequence[Likeness]) -> dict[int, int]:
    """Pair positions in `read` with positions in `stored`, each at most once, the surest pairs first."""
    pairs: dict[int, int] = {}
    for key, accepts in _TESTS:
        taken = set(pairs.values())
        waiting = defaultdict(list)
        for position, entry in sorted(enumerate(stored), key=lambda item: not item[1].in_this_file):
            if position not in taken:
                waiting[key(entry)].append(position)
        for position, entry in enumerate(read):
            if position not in pairs:
                rivals = waiting[key(entry)]
                match = next((other for other in rivals[:_MAX_RIVALS] if accepts(entry, stored[other])), None)
                if match is not None:
                    pairs[position] = match
                    rivals.remove(match)
    return pairs


def _reads_alike(new: Likeness, old: Likeness, least: float) -> bool:
    """By lines, as edits go by lines: the share of the shorter text that is in the longer."""
    ours, theirs = ([line for line in entry.text.splitlines()[:200] if line.strip()] for entry in (new, old))
    shared = sum(block.size for block in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks())
    return shared >= least * min(len(ours), len(theirs))


def _always(new: Likeness, old: Likeness) -> bool:
    return True


def _same_heading(new: Likeness, old: Likeness) -> bool:
    """Only within a file: elsewhere it may be chance, as an id is a day and a small number, a heading a category."""
    return bool(new.entry_id) and old.in_this_file


def _reworded(new: Likeness, old: Likeness) -> bool:
    """This file had an entry that is gone now, and has a new one with its id or much of its text."""
    return old.in_this_file and _reads_alike(new, old, 0.5 if new.entry_id else 0.7)


_MAX_RIVALS = 20
_TESTS: list[tuple[Callable[[Likeness], Hashable], Callable[[Likeness, Likeness], bool]]] = [
    (lambda entry: " ".join(entry.text.split()), _always),
    (lambda entry: (entry.entry_id, entry.title, None if entry.is_ledger else entry.logged), _always),
    (lambda entry: (entry.entry_id, entry.heading, entry.is_ledger), _same_heading),
    (lambda entry: (entry.entry_id, entry.is_ledger), _reworded),
]

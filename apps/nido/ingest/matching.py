"""Recognising a log's entries among those already imported, though ids repeat and entries are edited."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher

_MAX_RIVALS = 20
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_]")  # Japanese and Chinese go by character


@dataclass(frozen=True)
class Traits:
    """What identifies an entry."""

    entry_id: str
    heading: str
    title: str
    key: str
    logged: date | None  # None in a ledger, whose dates move
    substance: str  # what it says, without the labels that every entry has
    texts: tuple[str, ...]  # as it is, and as it was before each edit
    in_this_file: bool = True  # at the file's last import


def match_entries(read: Sequence[Traits], stored: Sequence[Traits]) -> dict[int, int]:
    """Pair positions in `read` with positions in `stored`, each at most once, the surest pairs first."""
    pairs: dict[int, int] = {}
    for keys, accepts in _TESTS:
        taken = set(pairs.values())
        waiting = defaultdict(list)
        for position, entry in sorted(enumerate(stored), key=lambda item: not item[1].in_this_file):
            for key in keys(entry) if position not in taken else []:
                waiting[key].append(position)
        for position, entry in enumerate(read):
            rivals = [other for key in keys(entry) for other in waiting[key] if other not in taken][:_MAX_RIVALS]
            if position not in pairs and (fits := [other for other in rivals if accepts(entry, stored[other])]):
                pairs[position] = fits[0]
                taken.add(fits[0])
    return pairs


def _agreement(new: Traits, old: Traits) -> float:
    ours, theirs = (_WORD.findall(entry.substance.lower())[:300] for entry in (new, old))
    return SequenceMatcher(None, ours, theirs, autojunk=False).ratio()


def _is_copy(new: Traits, old: Traits) -> bool:
    """Id, title and day agree. Across files that can be chance: an id is only a day and a small number."""
    return old.in_this_file or not (new.key and old.key and new.key != old.key)


def _is_edit(new: Traits, old: Traits) -> bool:
    """The id agrees. A heading that is only a category does not make two entries one."""
    is_named_alike = new.heading == old.heading == old.title or (bool(new.key) and new.key == old.key)
    return old.in_this_file and bool(new.entry_id) and (is_named_alike or _agreement(new, old) >= 0.5)


def _is_renamed(new: Traits, old: Traits) -> bool:
    """This file has lost one entry, and gained one of the same day that says much the same."""
    return old.in_this_file and _agreement(new, old) >= 0.75


_TESTS: list[tuple[Callable[[Traits], Iterable[Hashable]], Callable[[Traits, Traits], bool]]] = [
    (lambda entry: {" ".join(text.split()) for text in entry.texts}, lambda new, old: True),
    (lambda entry: [(entry.entry_id, entry.title, entry.logged)], _is_copy),
    (lambda entry: [entry.entry_id], _is_edit),
    (lambda entry: [(entry.key, entry.logged)], _is_renamed),
]

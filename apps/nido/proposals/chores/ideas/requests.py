"""Which feature requests keep coming back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nido.language.words.similarity import gist, likeness
from nido.proposals.chores.ideas.words import SETTLED

_gist = lru_cache(maxsize=2048)(gist)


@dataclass(frozen=True)
class Request:
    source: int
    line: int
    title: str
    wish: str
    how: str = ""
    key: str = ""
    count: int = 1
    status: str = ""

    @property
    def mark(self) -> tuple[str, str]:
        """What it is known again by."""
        return self.key.casefold(), " ".join(self.wish.casefold().split())[:300]


def repeated(requests: Iterable[Request]) -> list[list[Request]]:
    """Takes them oldest first. Settling a request settles those like it that came before."""
    groups: list[list[Request]] = []
    for request in requests:
        alike = [group for group in groups if ask_the_same([request.mark], [each.mark for each in group])]
        groups = [group for group in groups if group not in alike]
        if request.status not in SETTLED:
            groups.append([*(each for group in alike for each in group), request])
    return sorted((group for group in groups if times_asked(group) > 1), key=times_asked, reverse=True)


def times_asked(group: Sequence[Request]) -> int:
    """A declared count may already include the other entries, so the two are not added."""
    return max(len(group), *(request.count for request in group))


def ask_the_same(ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> bool:
    return any(
        (key and key == other_key) or (wish and wish == other_wish) or likeness(_gist(wish), _gist(other_wish))
        for key, wish in ours
        for other_key, other_wish in theirs
    )

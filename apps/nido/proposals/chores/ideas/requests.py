"""Finding feature requests that were made more than once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nido.language.words.similarity import extract_terms, score_similarity
from nido.proposals.chores.ideas.words import CLOSED_STATUSES

_gist = lru_cache(maxsize=2048)(extract_terms)


@dataclass(frozen=True)
class Request:
    source: int
    line: int
    title: str
    text: str
    implementation: str = ""
    key: str = ""
    count: int = 1
    status: str = ""

    @property
    def fingerprint(self) -> tuple[str, str]:
        """Return the key and the text by which the same request is recognised later."""
        return self.key.casefold(), " ".join(self.text.casefold().split())[:300]


def find_repeated_requests(requests: Iterable[Request]) -> list[list[Request]]:
    """Group the open requests, given oldest first, that repeat. Closing one closes earlier ones like it."""
    groups: list[list[Request]] = []
    for request in requests:
        alike = [
            group for group in groups if are_same_request([request.fingerprint], [each.fingerprint for each in group])
        ]
        groups = [group for group in groups if group not in alike]
        if request.status not in CLOSED_STATUSES:
            groups.append([*(each for group in alike for each in group), request])
    return sorted((group for group in groups if times_asked(group) > 1), key=times_asked, reverse=True)


def times_asked(group: Sequence[Request]) -> int:
    """Return the number of entries or the largest declared count, which may already include them."""
    return max(len(group), *(request.count for request in group))


def are_same_request(ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> bool:
    return any(
        (key and key == other_key) or (text and text == other_text) or score_similarity(_gist(text), _gist(other_text))
        for key, text in ours
        for other_key, other_text in theirs
    )

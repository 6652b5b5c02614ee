"""Joining grouping keys into patterns, on strong evidence only. The result never depends on the order of import."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nido.failures.words.likeness import Gist, likeness, opposed

_COMMON_TERM = 200  # a term in more texts than this cannot tell them apart


@dataclass(frozen=True)
class Member:
    gists: tuple[Gist, ...]
    # Names that someone gave on purpose, by kind: a Pattern-Key, a ledger heading, a pattern that a person acted on.
    # Members with the same name are joined, and a cluster never holds two names of one kind.
    names: dict[str, str] = field(default_factory=dict)


def cluster(members: Sequence[Member]) -> list[list[int]]:
    """Positions in `members`, grouped."""
    cluster_of = [[position] for position in range(len(members))]

    def join(a: int, b: int, *, by_name: bool) -> None:
        left, right = cluster_of[a], cluster_of[b]
        if left is not right and _can_join([members[i] for i in left], [members[i] for i in right], by_name):
            left += right
            for position in right:
                cluster_of[position] = left

    for kind in ("pattern", "key", "ledger"):
        first: dict[str, int] = {}
        for position, member in enumerate(members):
            if kind in member.names:
                leader = first.setdefault(member.names[kind], position)
                if kind == "pattern" and leader != position:  # what a person acted on stays whole, whatever else
                    cluster_of[leader].append(position)
                    cluster_of[position] = cluster_of[leader]
                else:
                    join(leader, position, by_name=True)
    for *_, a, b in sorted(_alike(members)):
        join(a, b, by_name=False)
    return list({id(positions): positions for positions in cluster_of}.values())


def _can_join(left: list[Member], right: list[Member], by_name: bool) -> bool:
    ours, theirs = _names(left), _names(right)
    if any(not ours[kind] & theirs[kind] for kind in ours.keys() & theirs.keys()):
        return False
    return by_name or not any(opposed(a, b) for one in left for other in right for a in one.gists for b in other.gists)


def _names(members: list[Member]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for member in members:
        for kind, name in member.names.items():
            names[kind].add(name)
    return names


def _alike(members: Sequence[Member]) -> Iterator[tuple[float, list[list[str]], int, int]]:
    """Pairs to join, sortable as strongest first and then by their content."""
    holders = defaultdict(list)
    for position, member in enumerate(members):
        for term in {term for gist in member.gists for term in gist.terms}:
            holders[term].append(position)
    content = [[*(gist.key for gist in m.gists), m.names.get("key", ""), m.names.get("ledger", "")] for m in members]
    for a, member in enumerate(members):
        telling = (holders[term] for gist in member.gists for term in gist.terms if len(holders[term]) <= _COMMON_TERM)
        for b in {other for positions in telling for other in positions if other > a}:
            if strength := max(likeness(ours, theirs) for ours in member.gists for theirs in members[b].gists):
                yield -strength, sorted([content[a], content[b]]), a, b

"""Cluster groupings into patterns. The result does not depend on their order."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    content: str  # breaks ties between links of equal strength
    # Names that someone gave on purpose, by kind: a pattern that a person acted on, a Pattern-Key, a ledger heading.
    # Members with the same name are joined, and a cluster never takes in a second name of one kind.
    names: Mapping[str, str]


@dataclass
class _Cluster:
    members: set[int]
    names: dict[str, set[str]]
    opposed: set[int]


def build_clusters(
    members: Mapping[int, Member], same: Sequence[tuple[int, int, float]], conflicts: Collection[tuple[int, int]]
) -> list[set[int]]:
    """Return sets of member ids, joined by shared names and then by `same` links, but never across a conflict."""
    cluster_of = {pk: _Cluster({pk}, {k: {name} for k, name in m.names.items()}, set()) for pk, m in members.items()}
    for one, other in conflicts:
        cluster_of[one].opposed.add(other)
        cluster_of[other].opposed.add(one)

    def join(one: int, other: int) -> None:
        small, large = sorted((cluster_of[one], cluster_of[other]), key=lambda each: len(each.members))
        if small is not large:
            large.members |= small.members
            large.opposed |= small.opposed
            for kind, names in small.names.items():
                large.names.setdefault(kind, set()).update(names)
            cluster_of.update(dict.fromkeys(small.members, large))

    def names_agree(one: int, other: int) -> bool:
        ours, theirs = cluster_of[one].names, cluster_of[other].names
        return all(ours[kind] & theirs[kind] for kind in ours.keys() & theirs.keys())

    for kind in ("pattern", "key", "ledger"):
        named = defaultdict(list)
        for pk, member in members.items():
            if kind in member.names:
                named[member.names[kind]].append(pk)
        for first, *others in named.values():
            for other in others:
                if kind == "pattern" or names_agree(first, other):  # a pinned pattern is never split
                    join(first, other)

    def strongest_first(link: tuple[int, int, float]) -> tuple[float, list[str]]:
        return -link[2], sorted(members[pk].content for pk in (link[0], link[1]))

    for one, other, _ in sorted(same, key=strongest_first):
        if names_agree(one, other) and not cluster_of[one].opposed & cluster_of[other].members:
            join(one, other)
    return list({id(each): each.members for each in cluster_of.values()}.values())

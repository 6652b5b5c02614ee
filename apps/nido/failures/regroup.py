"""Giving every grouping key its pattern. A pattern keeps its id as it grows."""

from functools import lru_cache

from django.db import transaction
from django.db.models import Count

from nido.failures.clusters import Member, cluster
from nido.failures.models import Fix, Grouping, Pattern
from nido.failures.occurrences import plain_name
from nido.failures.words.likeness import gist
from nido.repos.models import Repository

_gist = lru_cache(maxsize=20_000)(gist)


def regroup(repository: Repository) -> None:
    while True:
        pinned = _pinned(repository)
        groupings = _with_evidence(repository)
        fixes = Fix.objects.filter(pattern__repository=repository).exclude(ledger_heading="")
        written = {plain_name(heading): pattern for heading, pattern in fixes.values_list("ledger_heading", "pattern")}
        members = [_member(grouping, pinned, written) for grouping in groupings]
        clusters = cluster(members)
        with transaction.atomic():
            repository.lock()
            if _pinned(repository) == pinned:  # else a reviewer acted meanwhile, which changes what may move
                _assign(repository, groupings, members, clusters)
                return


def _pinned(repository: Repository) -> set[int]:
    return set(Pattern.objects.filter(repository=repository, pinned=True).values_list("pk", flat=True))


def _with_evidence(repository: Repository) -> list[Grouping]:
    """A tool failure is only a lesson once it has happened in two conversations."""
    counted = Grouping.objects.filter(repository=repository).annotate(
        size=Count("occurrence"), failed_in=Count("occurrence__failure__conversation", distinct=True)
    )
    return list(counted.filter(size__gt=0).exclude(failed_in=1).order_by("pk"))


def _member(grouping: Grouping, pinned: set[int], written: dict[str, int]) -> Member:
    names = dict(grouping.names)
    if owner := grouping.pattern_id if grouping.pattern_id in pinned else written.get(names.get("ledger", "")):
        names["pattern"] = str(owner)
    return Member(tuple(_gist(wording) for wording in grouping.wordings), names)


def _assign(
    repository: Repository, groupings: list[Grouping], members: list[Member], clusters: list[list[int]]
) -> None:
    taken = {int(member.names["pattern"]) for member in members if "pattern" in member.names}
    moved = []
    for positions in sorted(clusters, key=len, reverse=True):
        owners = {int(members[i].names["pattern"]) for i in positions if "pattern" in members[i].names}
        earlier = {pattern for i in positions if (pattern := groupings[i].pattern_id)} - taken
        pattern = min(owners or earlier, default=None) or Pattern.objects.create(repository=repository).pk
        taken.add(pattern)
        for grouping in (groupings[i] for i in positions if groupings[i].pattern_id != pattern):
            grouping.pattern_id = pattern
            moved.append(grouping)
    Grouping.objects.bulk_update(moved, ["pattern"], batch_size=200)

    unpinned = Pattern.objects.filter(repository=repository, pinned=False)
    for emptied in set(unpinned.values_list("pk", flat=True)) - taken:
        unpinned.filter(pk=emptied).delete()

"""Assign groupings to patterns. Only groupings connected to a change are visited, and patterns keep their ids."""

from django.db import transaction
from django.db.models import Count

from nido.failures.grouping.clusters import Member, build_clusters
from nido.failures.judging.findings import normalise_name
from nido.failures.models import Grouping, LedgerCount, Link, Pattern
from nido.ingest.bulk import fetch_in
from nido.repos.models import Repository

_BATCH = 100  # for one transaction


def regroup(repository: Repository) -> None:
    due = Grouping.objects.filter(repository=repository).due_for_regrouping()
    while seeds := set(due.values_list("pk", flat=True)[:_BATCH]):
        with transaction.atomic():
            repository.lock()
            _assign_patterns(repository, _find_connected(repository, seeds))


def _find_connected(repository: Repository, seeds: set[int]) -> dict[int, Grouping]:
    """Return all groupings that the seeds reach through a link, a shared name or a shared pattern."""
    anywhere = Grouping.objects.select_related("pattern").defer("vector", "terms")
    same = Link.objects.filter(relation=Link.Relation.SAME)
    connected: dict[int, Grouping] = {}
    followed: set[tuple[str, object]] = set()
    while seeds:
        found = list(fetch_in(anywhere, "pk", seeds))
        connected.update((grouping.pk, grouping) for grouping in found)
        reached = {
            *fetch_in(same.values_list("other", flat=True), "one", seeds),
            *fetch_in(same.values_list("one", flat=True), "other", seeds),
        }
        for field in ("pattern_id", "pattern_key", "ledger_heading"):
            values = {value for each in found if (value := getattr(each, field)) and (field, value) not in followed}
            followed.update((field, value) for value in values)
            rows = Grouping.objects.all() if field == "pattern_id" else Grouping.objects.filter(repository=repository)
            reached.update(fetch_in(rows.values_list("pk", flat=True), field, values))
        seeds = reached - connected.keys()
    return connected


def _assign_patterns(repository: Repository, connected: dict[int, Grouping]) -> None:
    counted = Grouping.objects.values_list("pk").annotate(
        Count("occurrence"), Count("occurrence__failure__conversation", distinct=True)
    )
    added = LedgerCount.objects.filter(pattern__repository=repository, replaced__isnull=True).order_by("pk")
    written = {normalise_name(heading): pattern for heading, pattern in added.values_list("heading", "pattern")}
    members = {}
    for pk, size, failed_in in fetch_in(counted, "pk", connected):
        member = _build_member(connected[pk], written)
        # A tool failure becomes a pattern only once it has happened in two conversations.
        if "pattern" in member.names or (size and failed_in != 1):
            members[pk] = member

    links = [link for link in fetch_in(Link.objects.all(), "one", members) if link.other_id in members]
    same = [(link.one_id, link.other_id, link.strength) for link in links if link.relation == Link.Relation.SAME]
    conflicts = [(link.one_id, link.other_id) for link in links if link.relation == Link.Relation.CONFLICT]
    pattern_of = _choose_patterns(repository, connected, members, build_clusters(members, same, conflicts))

    stale = set()
    for pk, grouping in connected.items():
        if not grouping.settled or grouping.pattern_id != pattern_of.get(pk):
            stale.update([grouping.pattern_id, pattern_of.get(pk)])
            Grouping.objects.filter(pk=pk).update(pattern=pattern_of.get(pk), settled=True)
    for pk in filter(None, stale):
        Pattern.objects.filter(pk=pk).mark_for_counting(in_analysis=True)
        if pk not in pattern_of.values():
            Pattern.objects.filter(pk=pk, pinned=False).delete()


def _build_member(grouping: Grouping, written: dict[str, int]) -> Member:
    is_pinned = grouping.pattern is not None and grouping.pattern.pinned
    owner = grouping.pattern_id if is_pinned else written.get(grouping.ledger_heading)
    names = {"pattern": str(owner or ""), "key": grouping.pattern_key, "ledger": grouping.ledger_heading}
    return Member(repr([grouping.wordings, grouping.pattern_key]), {kind: name for kind, name in names.items() if name})


def _choose_patterns(
    repository: Repository, connected: dict[int, Grouping], members: dict[int, Member], clusters: list[set[int]]
) -> dict[int, int]:
    """Return a pattern id for each grouping. A cluster keeps its earlier pattern if it can, or gets a new one."""
    taken = {int(member.names["pattern"]) for member in members.values() if "pattern" in member.names}
    pattern_of: dict[int, int] = {}
    for group in sorted(clusters, key=lambda group: (-len(group), min(group))):
        owners = {int(members[pk].names["pattern"]) for pk in group if "pattern" in members[pk].names}
        earlier = {pattern for pk in group if (pattern := connected[pk].pattern_id)} - taken
        pattern = min(owners or earlier, default=None) or Pattern.objects.create(repository=repository).pk
        taken.add(pattern)
        pattern_of.update(dict.fromkeys(group, pattern))
    return pattern_of

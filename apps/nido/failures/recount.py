"""Deriving each pattern's counts, verdict and status from its evidence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db import transaction

from nido.failures import recurrence
from nido.failures.evidence import Authors, gather
from nido.failures.models import Fix, Occurrence, Pattern
from nido.failures.naming import key_of, title_of
from nido.failures.status import Status, history
from nido.failures.verdict import judge
from nido.formats.logs.entry import EntryKind
from nido.repos.models import Repository


def occurrences_by_pattern(repository: Repository) -> dict[int, list[Occurrence]]:
    grouped = defaultdict(list)
    for occurrence in Occurrence.objects.filter(repository=repository).with_evidence().order_by("time", "pk"):
        if occurrence.grouping and occurrence.grouping.pattern_id:
            grouped[occurrence.grouping.pattern_id].append(occurrence)
    return grouped


def recount(repository: Repository, occurrences: dict[int, list[Occurrence]]) -> None:
    authors = Authors(repository)
    changes = []
    for pattern in Pattern.objects.filter(repository=repository).prefetch_related("fixes"):
        derived = _derive(repository, occurrences.get(pattern.pk, []), list(pattern.fixes.all()), authors)
        if changed := {name: value for name, value in derived.items() if getattr(pattern, name) != value}:
            changes.append((pattern.pk, changed))
    with transaction.atomic():
        repository.lock()
        for pk, changed in changes:
            Pattern.objects.filter(pk=pk).update(**changed)


def _derive(
    repository: Repository, occurrences: Sequence[Occurrence], fixes: Sequence[Fix], authors: Authors
) -> dict[str, Any]:
    evidence = gather(repository, occurrences, fixes, authors)
    count = recurrence.count(evidence.sightings, evidence.claims)
    judgement = judge(count, len(evidence.conversations), repository.threshold)
    changes = history(evidence.fixes, evidence.happenings)
    derived = {
        "evidenced": count.evidenced,
        "declared": count.declared,
        "recurrence": count.recurrence,
        "times_asked": sum(occurrence.turn is not None for occurrence in occurrences),
        "verdict": judgement.verdict.value,
        "reason": judgement.reason,
        "status": (changes[-1].status if changes else Status.OPEN).value,
        "status_changes": [[change.time.isoformat(), change.status.value] for change in changes],
        "recurring_since": recurrence.recurring_since(evidence.sightings, evidence.claims, repository.threshold),
    }
    if not occurrences:
        return derived  # a pinned pattern whose evidence was withdrawn keeps its name and dates
    title, first_seen, last_seen = title_of(occurrences), min(evidence.days), max(evidence.days)
    has_logged_fix = any(o.rule and o.entry and o.entry.kind != EntryKind.LEDGER for o in occurrences)
    recurs = recurrence.recurs_often_enough_to_promote(evidence.sightings, evidence.claims, last_seen - first_seen)
    return derived | {
        "title": title,
        "key": key_of(occurrences, title),
        "confidence": max(occurrence.confidence for occurrence in occurrences),
        "first_seen": first_seen,
        "last_seen": last_seen,
        "promotion_due": has_logged_fix and recurs and not changes,
    }

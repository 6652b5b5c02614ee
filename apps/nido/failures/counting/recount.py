"""Deriving each pattern's counts, verdict and status from its evidence."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction

from nido.failures import recurrence
from nido.failures.counting.evidence import Authors, gather
from nido.failures.counting.exemptions import note_excuses
from nido.failures.counting.ledger_claims import OwnCounts
from nido.failures.counting.naming import key_of, title_of
from nido.failures.models import Fix, Occurrence, Pattern
from nido.failures.status import Status, history, trials
from nido.failures.verdict import judge
from nido.formats.logs.entry import EntryKind
from nido.repos.models import Repository

_METHOD = 2  # raise it when more is derived, and every pattern is counted again
_BATCH = 100

Counted = dict[int, list[Occurrence]]


def recount(repository: Repository, then: Callable[[Counted], None]) -> None:
    """Recount the patterns that are due, in batches. `then` gets each batch's evidence, in the same transaction."""
    basis = f"{repository.timezone} {repository.threshold} {_METHOD}"
    due = Pattern.objects.filter(repository=repository).due_for_counting(basis)
    waiting = sorted(due.values_list("pk", flat=True))
    for start in range(0, len(waiting), _BATCH):
        with transaction.atomic():
            repository.lock()
            patterns = list(Pattern.objects.filter(pk__in=waiting[start : start + _BATCH]).prefetch_related("fixes"))
            counted: Counted = {pattern.pk: [] for pattern in patterns}
            evidence = list(
                Occurrence.objects.filter(grouping__pattern__in=counted).with_evidence().order_by("time", "pk")
            )
            for occurrence in evidence:
                counted[occurrence.pattern_id or 0].append(occurrence)
            authors = Authors(repository, {occurrence.entry.entry_id for occurrence in evidence if occurrence.entry})
            own = OwnCounts(repository)
            for pattern in patterns:
                derived = _derive(repository, counted[pattern.pk], list(pattern.fixes.all()), authors, own)
                derived |= {"title": pattern.name} if pattern.name else {}
                derived |= {"status": Status.DISMISSED.value} if pattern.dismissed else {}
                Pattern.objects.filter(pk=pattern.pk).update(**derived, counted_with=basis)
            then(counted)


def _derive(
    repository: Repository, occurrences: Sequence[Occurrence], fixes: Sequence[Fix], authors: Authors, own: OwnCounts
) -> dict[str, Any]:
    for fix in fixes:
        note_excuses(repository, fix, occurrences)
    evidence = gather(repository, occurrences, fixes, authors, own)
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
        "status_changes": [change.to_json() for change in changes],
        "trials": [trial.to_json() for trial in trials(evidence.fixes, evidence.happenings)],
        "recurring_since": recurrence.recurring_since(evidence.sightings, evidence.claims, repository.threshold),
    }
    if not occurrences:
        return derived if fixes else derived | {"first_seen": None}
    named_by = [o for o in occurrences if not (o.entry and own.added(o.entry))] or occurrences
    title, first_seen, last_seen = title_of(named_by), min(evidence.days), max(evidence.days)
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

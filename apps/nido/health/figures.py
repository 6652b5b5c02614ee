"""A repository's figures. They are derived once for each state of the evidence, so that a page reads only one row."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import msgspec
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from nido.failures.judging.model.judge import unjudged_turns
from nido.failures.models import Candidate, Occurrence, Pattern
from nido.health.judging_depth import human_turns
from nido.health.models import Figures, Outcome
from nido.health.outcomes import firings_in, outcomes_of
from nido.health.ratio import Activity, Course, Week, monday_of, weeks
from nido.ingest.models import Source
from nido.repos.models import Repository

_FORMAT = 1  # raise it when `Snapshot` changes
_TOO_SLOW_FOR_A_PAGE = 0.5


@dataclass(frozen=True)
class Reporter:
    name: str
    last_reported: datetime


@dataclass(frozen=True)
class Snapshot:
    computed: datetime
    weeks: list[Week]
    caught_by: dict[date, dict[str, int]]  # by week, then by guard
    turns: int
    unjudged: int  # by a model or a person
    candidates: int
    reporters: list[Reporter]


def figures_of(repository: Repository, *, may_lag: bool = False) -> Snapshot:
    return figures_of_each([repository], may_lag=may_lag)[0]


def figures_of_each(repositories: Sequence[Repository], *, may_lag: bool = False) -> list[Snapshot]:
    """With `may_lag`, figures that take long to derive are served as they are, and a worker brings them up to date."""
    rows = Figures.objects.filter(basis__startswith=f"{_FORMAT} ").in_bulk([each.pk for each in repositories])

    def current(repository: Repository) -> Snapshot:
        stored = rows.get(repository.pk)
        if stored and (stored.basis == _basis(repository) or (may_lag and stored.seconds > _TOO_SLOW_FOR_A_PAGE)):
            return msgspec.json.decode(bytes(stored.content), type=Snapshot)
        return _renewed(repository)

    return list(map(current, repositories))


def _renewed(repository: Repository) -> Snapshot:
    began, basis = time.monotonic(), _basis(repository)
    snapshot, outcomes = _derived(repository)
    facts = {"basis": basis, "computed": snapshot.computed, "seconds": time.monotonic() - began}
    with transaction.atomic():
        repository.lock()
        still_there = set(Pattern.objects.filter(repository=repository).values_list("pk", flat=True))
        Outcome.objects.filter(repository=repository).delete()
        Outcome.objects.bulk_create((outcome for outcome in outcomes if outcome.pattern_id in still_there), 500)
        Figures.objects.update_or_create(
            repository=repository, defaults=facts | {"content": msgspec.json.encode(snapshot)}
        )
    return snapshot


def courses_of(patterns: Iterable[Pattern]) -> list[Course]:
    return [Course(p.first_seen, p.recurring_since, p.changes, p.pk) for p in patterns if p.first_seen]


def counted_patterns(repository: Repository) -> list[Pattern]:
    """The most pressing first."""
    patterns = Pattern.objects.filter(repository=repository, dismissed=False).exclude(first_seen=None)
    return list(patterns.order_by("-recurrence", "-last_seen", "pk"))


def _basis(repository: Repository) -> str:
    monday = monday_of(timezone.localdate(timezone=repository.zone))
    return f"{_FORMAT} {repository.analysed_version} {repository.evidence_version} {monday}"


def _derived(repository: Repository) -> tuple[Snapshot, list[Outcome]]:
    zone, patterns, firings = repository.zone, counted_patterns(repository), firings_in(repository)

    def week_of(moment: datetime) -> date:
        return monday_of(moment.astimezone(zone).date())

    outcomes = outcomes_of(repository, patterns, firings)
    activity = Activity(
        corrections=Counter(map(week_of, Occurrence.objects.corrections_in(repository).values_list("time", flat=True))),
        turns=Counter(map(week_of, human_turns(repository).values_list("time", flat=True))),
        caught=Counter(week_of(firing.time) for firing in firings),
    )
    snapshot = Snapshot(
        computed=timezone.now(),
        weeks=weeks(courses_of(patterns), activity, outcomes, timezone.localdate(timezone=zone), zone),
        caught_by={week: Counter(f.guard for f in firings if week_of(f.time) == week) for week in activity.caught},
        turns=activity.turns.total(),
        unjudged=unjudged_turns(repository).count(),
        candidates=Candidate.objects.filter(turn__repository=repository).count(),
        reporters=_reporters(repository),
    )
    return snapshot, outcomes


def _reporters(repository: Repository) -> list[Reporter]:
    """In the order of their names, and with no counts: this ranks nobody."""
    sources = Source.objects.filter(repository=repository).exclude(
        format__in=[Source.Format.HAND, Source.Format.UNKNOWN]
    )
    latest: dict[str, datetime] = {}
    for kind, person, read in sources.values_list("format", "pushed_by__username").annotate(Max("read_at")):
        name = f"{person}’s laptop" if person else Source(format=kind).get_format_display()
        latest[name] = max(read, latest.get(name, read))
    return [Reporter(name, read) for name, read in sorted(latest.items())]

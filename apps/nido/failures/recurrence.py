"""How often a behaviour has happened. Derived from evidence and claims, never incremented."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

PROMOTION_RECURRENCE, PROMOTION_TASKS, PROMOTION_WINDOW = 3, 2, timedelta(days=30)


@dataclass(frozen=True)
class OccurrenceDay:
    """One occurrence. Its unit is its conversation, or the entry itself where no conversation wrote it."""

    unit: str
    day: date
    task: str = ""


@dataclass(frozen=True)
class Claim:
    """A log's own count, which covers everything up to its day."""

    count: int
    day: date
    unit: str = ""  # the claiming entry's, which its count already includes


@dataclass(frozen=True)
class Count:
    evidenced: int
    declared: int | None
    claim: Claim | None = None  # the one that gave `declared`

    @property
    def recurrence(self) -> int:
        return max(self.evidenced, self.declared or 0)


def count_recurrence(sightings: Sequence[OccurrenceDay], claims: Sequence[Claim]) -> Count:
    first_day: dict[str, date] = {}
    for sighting in sightings:
        first_day[sighting.unit] = min(sighting.day, first_day.get(sighting.unit, date.max))

    def total(claim: Claim) -> int:
        return claim.count + sum(day > claim.day and unit != claim.unit for unit, day in first_day.items())

    best = max(claims, key=lambda claim: (total(claim), claim.day, claim.count), default=None)
    return Count(len(first_day), total(best) if best else None, best)


def recurring_since(sightings: Sequence[OccurrenceDay], claims: Sequence[Claim], threshold: int) -> date | None:
    """The first day by whose end the recurrence had reached the threshold."""
    for day in sorted({s.day for s in sightings} | {claim.day for claim in claims}):
        so_far = count_recurrence(
            [s for s in sightings if s.day <= day], [claim for claim in claims if claim.day <= day]
        )
        if so_far.recurrence >= threshold:
            return day
    return None


def meets_promotion_rule(sightings: Sequence[OccurrenceDay], claims: Sequence[Claim], span: timedelta) -> bool:
    """The heal log's own rule. A bare claim has no days to count, so its whole `span` must fit the window."""
    for start in {sighting.day for sighting in sightings}:
        recent = [s for s in sightings if timedelta(0) <= s.day - start <= PROMOTION_WINDOW]
        recurrence = count_recurrence(recent, claims if span <= PROMOTION_WINDOW else []).recurrence
        if recurrence >= PROMOTION_RECURRENCE and len({s.task or s.unit for s in recent}) >= PROMOTION_TASKS:
            return True
    return False

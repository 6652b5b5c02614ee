"""The weekly structured ratio, from when things happened."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from nido.failures.status import Status, StatusChange, status_at

WEEK = timedelta(weeks=1)


@dataclass(frozen=True)
class Course:
    """What became of one pattern."""

    first_seen: date
    recurring_since: date | None
    changes: Sequence[StatusChange]


@dataclass(frozen=True)
class Week:
    monday: date
    patterns: int
    structured: int
    patched: int
    recurring: int
    recurring_structured: int
    corrections: int

    @property
    def structured_ratio(self) -> float | None:
        return self.structured / self.patterns if self.patterns else None

    @property
    def recurring_structured_ratio(self) -> float | None:
        return self.recurring_structured / self.recurring if self.recurring else None


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def weeks(courses: Sequence[Course], correction_days: Sequence[date], today: date, zone: tzinfo) -> list[Week]:
    """Every week from the first evidence to today, each as things stood at its end."""
    corrections = Counter(monday_of(day) for day in correction_days)
    first = min([*(course.first_seen for course in courses), *correction_days], default=None)
    result = []
    monday = monday_of(min(first, today)) if first else date.max
    while monday <= today:
        following = monday + WEEK
        end = datetime.combine(following, time.min, zone)
        known = [course for course in courses if course.first_seen < following]
        statuses = [status_at(course.changes, end) for course in known]
        recurring = [s for c, s in zip(known, statuses, strict=True) if (c.recurring_since or date.max) < following]
        result.append(
            Week(
                monday=monday,
                patterns=len(known),
                structured=statuses.count(Status.STRUCTURED),
                patched=statuses.count(Status.PATCHED),
                recurring=len(recurring),
                recurring_structured=recurring.count(Status.STRUCTURED),
                corrections=corrections[monday],
            )
        )
        monday = following
    return result


def change_in_points(weeks: Sequence[Week]) -> int | None:
    """The structured ratio against the week before, from the rounded percentages that a reader sees."""
    percentages = [round(100 * week.structured_ratio) for week in weeks[-2:] if week.structured_ratio is not None]
    return percentages[1] - percentages[0] if len(percentages) == 2 else None

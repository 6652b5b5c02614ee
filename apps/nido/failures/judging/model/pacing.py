"""When the turns that wait for the model are worth paying for. None is ever dropped: they only wait."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from nido.failures.models import Spending
from nido.ingest.models import ToolFailure, Turn
from nido.repos.models import Repository

_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Buffer:
    size: int
    oldest: datetime | None
    repeats: int  # of the signature, or the suspected behaviour, that comes up most
    last_run: datetime | None
    batches_this_hour: int


def reason_to_wait(buffer: Buffer, now: datetime) -> str:
    """Empty when it is time."""
    if buffer.oldest is None:
        return "No turn is waiting."
    if buffer.batches_this_hour >= settings.JUDGE_HOURLY_CAP:
        return f"The cap of {settings.JUDGE_HOURLY_CAP} batches an hour has been reached."
    if buffer.last_run and now < buffer.last_run + timedelta(minutes=settings.JUDGE_COOLDOWN):
        return f"The last batch was less than {settings.JUDGE_COOLDOWN} minutes ago."
    is_overdue = now >= buffer.oldest + timedelta(minutes=settings.JUDGE_MAX_WAIT)
    if is_overdue or buffer.size >= settings.JUDGE_BUFFER or buffer.repeats >= settings.JUDGE_REPEATS:
        return ""
    return f"It waits for {settings.JUDGE_BUFFER} turns, for a repeat, or for {settings.JUDGE_MAX_WAIT} minutes."


def buffer_of(repository: Repository, turns: QuerySet[Turn]) -> Buffer:
    waiting = turns.aggregate(size=Count("pk"), oldest=Min("time"))
    last_run = Spending.objects.filter(repository=repository).values_list("time", flat=True).last()
    failures = ToolFailure.objects.filter(conversation__in=turns.values("conversation"), blocked=False)
    repeats = max(
        _most_alike(failures.filter(time__gt=last_run) if last_run else failures, "signature"),
        _most_alike(turns, "occurrence__grouping__pattern"),
        _most_alike(turns, "candidate__near"),
    )
    return Buffer(waiting["size"], waiting["oldest"], repeats, last_run, batches_this_hour(repository))


def batches_this_hour(repository: Repository) -> int:
    return Spending.objects.filter(repository=repository, time__gt=timezone.now() - _HOUR).count()


def _most_alike(rows: QuerySet[Turn] | QuerySet[ToolFailure], field: str) -> int:
    counted = rows.filter(**{f"{field}__isnull": False}).values(field).annotate(alike=Count("pk")).order_by("-alike")
    return next(iter(counted.values_list("alike", flat=True)[:1]), 0)

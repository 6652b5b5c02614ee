"""Paid model work, at the pace that the settings allow."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from nido.failures.judging.model.batches import unjudged
from nido.failures.judging.model.pacing import batches_this_hour, buffer_of, reason_to_wait
from nido.failures.judging.model.paid import judge_batches
from nido.failures.models import JudgeChoice
from nido.ingest.models import Turn
from nido.pipeline.analysis import analyse
from nido.repos.models import Repository

_TIME_TO_REPLY = timedelta(minutes=2)


def why_the_model_waits(repository: Repository) -> str:
    return reason_to_wait(buffer_of(repository, _ready(repository)), timezone.now())


def judge_buffer(repository: Repository) -> int:
    """Until it is empty, the cap is reached or a person opts out. Returns how many turns were judged."""
    wanted, judged = JudgeChoice.objects.filter(repository=repository, uses_model=True), 0
    batches = judge_batches(repository, _ready(repository))
    while wanted.exists() and batches_this_hour(repository) < settings.JUDGE_HOURLY_CAP and (size := next(batches, 0)):
        judged += size
        analyse(repository, wait=True)
    batches.close()
    return judged


def _ready(repository: Repository) -> QuerySet[Turn]:
    """An answer is paid for once, so a turn waits until the agent has had time to reply."""
    return unjudged(repository).filter(time__lt=timezone.now() - _TIME_TO_REPLY)

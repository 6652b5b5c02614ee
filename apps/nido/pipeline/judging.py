"""Scheduled runs of the model tasks, at the pace that the settings allow."""

from contextlib import closing
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from nido.failures.judging.model.runs import run_task
from nido.failures.judging.model.spending import last_request_time, requests_this_hour
from nido.failures.models import JudgeChoice
from nido.llm.pacing import reason_to_wait
from nido.llm.task import Scope
from nido.pipeline.analysis import analyse
from nido.pipeline.model_tasks import DEFAULT_TASK, TASKS
from nido.repos.models import Repository

_TIME_TO_REPLY = timedelta(minutes=2)


def reason_to_delay_run(repository: Repository) -> str:
    """Return why no scheduled run is due, or an empty string if one is."""
    backlogs = [backlog for task in TASKS if (backlog := task.measure_backlog(_scheduled_scope(repository)))]
    return reason_to_wait(backlogs, last_request_time(repository), requests_this_hour(repository), timezone.now())


def run_scheduled_tasks(repository: Repository) -> int:
    """Run every task until it is done, the hourly cap is reached or a person opts out. Return the turns judged."""
    turns_judged = 0
    for task in TASKS:
        with closing(run_task(task, _scheduled_scope(repository))) as sizes:
            while _may_send_request(repository) and (size := next(sizes, None)) is not None:
                turns_judged += size if task.name == DEFAULT_TASK else 0
                analyse(repository, wait=True)
    return turns_judged


def _may_send_request(repository: Repository) -> bool:
    is_enabled = JudgeChoice.objects.filter(repository=repository, uses_model=True).exists()
    return is_enabled and requests_this_hour(repository) < settings.JUDGE_HOURLY_CAP


def _scheduled_scope(repository: Repository) -> Scope:
    """Return a scope without the newest turns. A turn is judged only once, so the agent's reply must be there."""
    return Scope(repository, before=timezone.now() - _TIME_TO_REPLY)

"""Background runs of the model tasks: an approved backlog at once, and later turns at the configured pace."""

from functools import partial

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from nido.failures.judging.model.consent import choice_of, connection_of, may_send_to, newest_time_to_judge
from nido.failures.judging.model.runs import run_task
from nido.failures.judging.model.spending import last_request_time, requests_this_hour
from nido.failures.models import JudgeChoice
from nido.llm.configuration import identify_recipient
from nido.llm.pacing import reason_to_wait
from nido.llm.task import Scope
from nido.pipeline.analysis import analyse
from nido.pipeline.imports import is_importing
from nido.pipeline.model_tasks import DEFAULT_TASK, TASKS
from nido.repos.models import Repository


def reason_to_delay_run(repository: Repository) -> str:
    """Return why no run is due, or an empty string if one is."""
    choice = choice_of(repository)
    if choice.backlog_before:
        return ""
    scope = Scope(repository, before=newest_time_to_judge(), consent=choice.consent)
    backlogs = [backlog for task in TASKS if (backlog := task.measure_backlog(scope))]
    return reason_to_wait(backlogs, last_request_time(repository), requests_this_hour(repository), timezone.now())


def run_scheduled_tasks(repository: Repository) -> int:
    """Run every task until it is done, the hourly cap is reached or a person opts out. Return the turns judged."""
    choice = choice_of(repository)
    if not (connection := connection_of(choice)) or not may_send_to(choice, connection):
        JudgeChoice.objects.filter(pk=choice.pk, recipient=choice.recipient).update(backlog_before=None)
        return 0
    if not choice.recipient:  # a consent of version 1 is for the model that it is first used with
        choice.recipient = identify_recipient(connection)
        choice.save(update_fields=["recipient"])
    was_importing, turns_judged = is_importing(repository), 0
    is_backlog = choice.backlog_before is not None
    scope = Scope(repository, before=choice.backlog_before or newest_time_to_judge(), consent=choice.consent)
    # It matches no row once a person has chosen something else, which ends this run.
    same_choice = JudgeChoice.objects.filter(
        pk=choice.pk, uses_model=True, recipient=choice.recipient, backlog_before=choice.backlog_before
    )

    def may_send(unanswered: int, *, counts_turns: bool) -> bool:
        if not is_backlog:
            return same_choice.exists() and requests_this_hour(repository) < settings.JUDGE_HOURLY_CAP
        if counts_turns:
            return same_choice.filter(backlog_turns__gt=F("backlog_judged") + unanswered).exists()
        return same_choice.exists() and not was_importing

    for task in TASKS:
        counts_turns = task.name == DEFAULT_TASK
        for size in run_task(task, scope, partial(may_send, counts_turns=counts_turns), is_backlog=is_backlog):
            if counts_turns:
                turns_judged += size
                same_choice.update(backlog_judged=F("backlog_judged") + size)
            analyse(repository, wait=True)
    if is_backlog and not was_importing and not is_importing(repository):
        same_choice.update(backlog_before=None)
    return turns_judged

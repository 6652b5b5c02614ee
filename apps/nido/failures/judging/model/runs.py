"""Run a task with the configured model, one paid request after another."""

from collections.abc import Generator
from datetime import timedelta
from typing import Any

from django.utils import timezone

from nido.errors import Refusal
from nido.failures.judging.model.batches import open_batch, submit_answer
from nido.failures.judging.model.spending import budget_for_request, count_recent_failures
from nido.failures.models import JudgeChoice
from nido.llm.budget import ask_within_budget
from nido.llm.configuration import configured_connection, model_name
from nido.llm.pacing import batch_size
from nido.llm.task import ModelTask, Question, Scope
from nido.llm.transports.types import Connection
from nido.repos.leases import LeaseBusy, lease
from nido.repos.models import Repository

_PAUSE_AFTER_ERROR = timedelta(hours=1)


def run_task(task: ModelTask[Any], scope: Scope) -> Generator[int, None, None]:
    """Ask the task's questions, and yield the size of each once its answer is stored.

    An error raises a Refusal and pauses scheduled runs. The next run asks again, with a smaller batch.
    """
    repository, connection = scope.repository, configured_connection()
    if connection is None:
        raise Refusal("No model is configured: set ANTHROPIC_API_KEY, or NIDO_JUDGE for another kind.")
    JudgeChoice.objects.get_or_create(repository=repository)
    choice = JudgeChoice.objects.filter(repository=repository)
    try:
        # One run at a time, so that no batch is paid for twice.
        with lease(f"judge {repository.pk}", duration=timedelta(hours=1)) as extend_lease:
            while question := _next_question(task, scope):
                extend_lease()
                _ask_and_store(repository, connection, task, question)
                choice.update(trouble="", paused_until=None)
                yield question.size
    except LeaseBusy:
        raise Refusal("A model is already judging this repository.") from None
    except Refusal as refusal:
        choice.update(trouble=str(refusal), paused_until=timezone.now() + _PAUSE_AFTER_ERROR)
        raise


def _next_question(task: ModelTask[Any], scope: Scope) -> Question | None:
    return next(task.find_questions(scope, batch_size(count_recent_failures(scope.repository, task.name))), None)


def _ask_and_store(repository: Repository, connection: Connection, task: ModelTask[Any], question: Question) -> None:
    batch = open_batch(repository, task, question)
    prompt, answer_tokens = task.build_prompt(question, batch.pk), question.size * task.answer_tokens_per_item
    reply = ask_within_budget(connection, prompt, task.schema, answer_tokens, budget_for_request(repository, batch))
    answered, _ = submit_answer(repository, [task], reply, model_name())
    if answered != batch:
        raise Refusal("The model's answer was for a different batch.")

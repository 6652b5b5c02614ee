"""Run a task with a model. Threads only wait for the model; the caller's thread does all work in the database."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice
from queue import SimpleQueue
from threading import Thread
from typing import Any

from django.conf import settings
from django.utils import timezone

from nido.errors import Refusal
from nido.failures.judging.model.batches import RefusedAnswer, open_batch, submit_answer
from nido.failures.judging.model.consent import clear_error, connection_of
from nido.failures.judging.model.spending import count_recent_failures, tokens_left_today
from nido.failures.models import JudgeChoice, Spending
from nido.formats.redaction import redact
from nido.llm.budget import estimate_tokens, limit_answer_tokens
from nido.llm.configuration import model_name
from nido.llm.pacing import batch_size
from nido.llm.task import ModelTask, Question, Scope
from nido.llm.transports.dispatch import ask
from nido.llm.transports.types import Connection, Reply, TransportError
from nido.repos.leases import LeaseBusy, lease

UNLIMITED = sys.maxsize
_PAUSE_AFTER_ERROR = timedelta(hours=1)
_BACKLOG_RETRIES = 3  # so that one bad answer does not hold up an approved backlog for an hour


def run_task(
    task: ModelTask[Any],
    scope: Scope,
    allowance: Callable[[], int] = lambda: UNLIMITED,
    *,
    is_backlog: bool = False,
) -> Iterator[int]:
    """Ask the task's questions, and yield the size of each once its answer is stored.

    `allowance` is called before each request. It returns how many more items may be answered, open ones included.
    An error pauses scheduled runs at once, and raises a Refusal when the other open requests have ended.
    """
    choice, _ = JudgeChoice.objects.get_or_create(repository=scope.repository)
    if (connection := connection_of(choice)) is None:
        raise Refusal("No model is configured: set NIDO_JUDGE to claude or codex, or set ANTHROPIC_API_KEY.")
    try:
        # One run at a time, so that no batch is paid for twice.
        with lease(f"judge {scope.repository.pk}", duration=timedelta(hours=1)) as extend_lease:
            for size in _Run(task, scope, connection, allowance, is_backlog).ask_all():
                extend_lease()
                yield size
    except LeaseBusy:
        raise Refusal("A model is already judging this repository.") from None


@dataclass
class _Run:
    task: ModelTask[Any]
    scope: Scope
    connection: Connection
    allowance: Callable[[], int]
    is_backlog: bool
    error: Refusal | None = None
    failed_requests: int = 0
    wave_has_failed: bool = False  # a wave is the requests that are sent until none is open
    open_sizes: dict[int, int] = field(default_factory=dict)  # the size of each open request, by its batch's id
    replies: SimpleQueue[tuple[Spending, Reply | Exception]] = field(default_factory=SimpleQueue)

    def ask_all(self) -> Iterator[int]:
        questions: Iterator[Question] = iter([])
        while True:
            if not self.open_sizes:
                questions, self.wave_has_failed = self._find_questions(), False
            while (room := self._count_room()) and (question := next(questions, None)):
                if question.size > room or not self._send(question):
                    questions = iter([])
            if not self.open_sizes:
                break
            if size := self._receive():
                yield size
        if self.error:
            raise self.error

    def _find_questions(self) -> Iterator[Question]:
        """Return the questions that may be open together. After a failure, that is a single smaller one."""
        failures = count_recent_failures(self.scope.repository, self.task.name)
        questions = self.task.find_questions(self.scope, max(min(batch_size(failures), self.allowance()), 1))
        return questions if self.task.is_concurrent and not failures else islice(questions, 1)

    def _count_room(self) -> int:
        """Return how many items the next request may ask about."""
        if self.error or self.wave_has_failed or len(self.open_sizes) >= settings.JUDGE_CONCURRENCY:
            return 0
        return max(self.allowance() - sum(self.open_sizes.values()), 0)

    def _send(self, question: Question) -> bool:
        """Start a request, and return whether it fitted the budget."""
        repository = self.scope.repository
        batch = open_batch(repository, self.task, question)
        prompt = self.task.build_prompt(question, batch.pk)
        tokens_in, tokens_out = estimate_tokens(prompt), question.size * self.task.answer_tokens_per_item
        tokens_left = None if self.is_backlog else tokens_left_today(repository)
        try:
            limit = limit_answer_tokens(tokens_in, tokens_out, tokens_left)
        except Refusal as refusal:
            if not self.open_sizes:  # otherwise try again when their true cost is known
                self._pause(refusal)
            return False
        # Charged first, so that the requests that are open together cannot pass the budget.
        spending = Spending.objects.create(
            repository=repository, batch=batch, tokens=tokens_in + tokens_out, is_backlog=self.is_backlog
        )
        self.open_sizes[batch.pk] = question.size
        Thread(target=self._wait_for_model, args=[spending, prompt, limit], daemon=True).start()
        return True

    def _wait_for_model(self, spending: Spending, prompt: str, max_tokens: int) -> None:
        try:
            self.replies.put((spending, ask(self.connection, prompt, self.task.schema, max_tokens=max_tokens)))
        except Exception as error:  # `_receive` handles it, or raises it again
            self.replies.put((spending, error))

    def _receive(self) -> int:
        """Wait for the next reply and store it. Return the size of its question, or 0 if it failed."""
        spending, reply = self.replies.get()
        size = self.open_sizes.pop(spending.batch_id)
        charge = Spending.objects.filter(pk=spending.pk)
        try:
            self._store(spending, reply)
        except Refusal as refusal:
            if not self.wave_has_failed:  # so that a wave halves the batch only once
                charge.update(failed=True)
            self.wave_has_failed = True
            self.failed_requests += 1
            may_retry = self.is_backlog and self.failed_requests <= _BACKLOG_RETRIES
            if not (may_retry and isinstance(refusal, RefusedAnswer)):
                self._pause(refusal)
            return 0
        charge.update(failed=False)
        if not self.error:
            clear_error(self.scope.repository)
        return size

    def _store(self, spending: Spending, reply: Reply | Exception) -> None:
        charge = Spending.objects.filter(pk=spending.pk)
        if isinstance(reply, TransportError):
            if reply.is_permanent:  # the model never ran, so the batch was not too large
                charge.delete()
            else:
                charge.update(tokens=reply.tokens)
            raise Refusal(redact(str(reply)))
        if isinstance(reply, Exception):
            raise reply
        charge.update(tokens=reply.tokens or spending.tokens)
        answered, _ = submit_answer(self.scope.repository, [self.task], reply.text, model_name(self.connection))
        if answered != spending.batch:
            raise Refusal("The model's answer was for a different batch.")

    def _pause(self, refusal: Refusal) -> None:
        self.error = self.error or refusal
        choice = JudgeChoice.objects.filter(repository=self.scope.repository)
        choice.update(trouble=str(self.error), paused_until=timezone.now() + _PAUSE_AFTER_ERROR)

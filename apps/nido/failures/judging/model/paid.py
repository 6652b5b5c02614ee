"""Asking the configured model, within a daily budget of tokens."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from datetime import timedelta
from math import ceil

from django.conf import settings
from django.db.models import QuerySet, Sum
from django.db.models.functions import Least, Length
from django.utils import timezone

from nido.errors import Refusal
from nido.failures.judging.model import batches
from nido.failures.judging.model.answers import SCHEMA
from nido.failures.models import JudgeChoice, Spending
from nido.ingest.models import Turn
from nido.llm.transports.exchange import Connection, TransportError
from nido.llm.transports.prices import RECOMMENDED_MODEL, dollars
from nido.repos.leases import Busy, lease
from nido.repos.models import Repository

_CHARACTERS_A_TOKEN = 3  # English is nearer 4, Japanese nearer 1
_TOKENS_AROUND_A_TURN, _TOKENS_AROUND_A_BATCH, _TOKENS_OUT_A_TURN = 90, 4000, 40
_MAX_TOKENS_OUT = 16_000
_PAUSE = timedelta(hours=1)


@dataclass(frozen=True)
class Estimate:
    turns: int
    tokens: int
    model: str
    dollars: float | None


def connection() -> Connection | None:
    if not settings.JUDGE["kind"]:
        return None
    default = RECOMMENDED_MODEL if settings.JUDGE["kind"] == "anthropic" else ""
    configured = Connection(**settings.JUDGE)
    return replace(configured, model=configured.model or default)


def choose_judge(repository: Repository, *, uses_model: bool, daily_tokens: int | None) -> None:
    choice = {"chosen": True, "uses_model": uses_model, "trouble": "", "paused_until": None}
    budget = {"daily_tokens": daily_tokens} if daily_tokens else {}
    JudgeChoice.objects.update_or_create(repository=repository, defaults=choice | budget)


def estimate(turns: QuerySet[Turn]) -> Estimate:
    limits = {"text": batches.MAX_TEXT, "agent_said": batches.MAX_CONTEXT, "reply": batches.MAX_CONTEXT}
    sizes = turns.aggregate(
        **{f"size_{name}": Sum(Least(Length(name), most), default=0) for name, most in limits.items()}
    )
    count, configured = turns.count(), connection()
    tokens_in = sum(sizes.values()) // _CHARACTERS_A_TOKEN + count * _TOKENS_AROUND_A_TURN
    tokens_in += ceil(count / settings.JUDGE_BATCH) * _TOKENS_AROUND_A_BATCH
    model = _name(configured) if configured else RECOMMENDED_MODEL
    tokens_out = count * _TOKENS_OUT_A_TURN
    return Estimate(count, tokens_in + tokens_out, model, dollars(model, tokens_in, tokens_out))


def spent_today(repository: Repository) -> int:
    today = Spending.objects.filter(repository=repository, time__date=timezone.localdate(timezone=repository.zone))
    with timezone.override(repository.zone):
        return int(today.aggregate(total=Sum("tokens", default=0))["total"])


def judge_batches(repository: Repository, turns: QuerySet[Turn]) -> Generator[int, None, None]:
    """Yield the size of each batch once its answer is stored. Raises the reason for stopping early."""
    configured = connection()
    if configured is None:
        raise Refusal("No model is configured: set ANTHROPIC_API_KEY, or NIDO_JUDGE for another kind.")
    JudgeChoice.objects.get_or_create(repository=repository)
    choice = JudgeChoice.objects.filter(repository=repository)
    try:
        # One asker at a time, so that no batch is paid for twice.
        with lease(f"judge {repository.pk}", duration=timedelta(hours=1)) as keep_alive:
            while question := batches.next_question(repository, turns, _batch_size(repository)):
                keep_alive()
                _ask(repository, configured, question)
                choice.update(trouble="", paused_until=None)
                yield len(question.batch.turns)
    except Busy:
        raise Refusal("A model is already judging this repository.") from None
    except Refusal as refusal:
        choice.update(trouble=str(refusal), paused_until=timezone.now() + _PAUSE)
        raise


def _ask(repository: Repository, configured: Connection, question: batches.Question) -> None:
    from nido.llm.transports.connection import ask  # the HTTP client is slow to load

    budget, spent = JudgeChoice.objects.get(repository=repository).daily_tokens, spent_today(repository)
    tokens_in = len(question.prompt.encode()) // _CHARACTERS_A_TOKEN
    expected = tokens_in + len(question.batch.turns) * _TOKENS_OUT_A_TURN
    if spent + expected > budget:
        raise Refusal(
            f"The next batch needs about {expected:,} tokens; today's budget has {max(budget - spent, 0):,} left."
        )
    # Booked before it is asked: after a crash or a time-out, the vendor may have charged all the same.
    spending = Spending.objects.create(repository=repository, batch=question.batch, tokens=expected)
    try:
        reply = ask(configured, question.prompt, SCHEMA, max_tokens=min(_MAX_TOKENS_OUT, budget - spent - tokens_in))
    except TransportError as error:
        if error.lasting:  # turned away at the door
            spending.delete()
        raise Refusal(str(error)) from None
    Spending.objects.filter(pk=spending.pk).update(tokens=reply.tokens or expected)
    if batches.submit(repository, reply.text, judge=_name(configured)).batch != question.batch.pk:
        raise Refusal("The model answered another batch than it was asked.")


def _batch_size(repository: Repository) -> int:
    """Halved for each of the latest answers that was paid for and of no use: it may have been too long to finish."""
    latest = Spending.objects.filter(repository=repository).order_by("-pk").values_list("batch__answered_by", flat=True)
    return max(int(settings.JUDGE_BATCH) >> list(latest[:4]).count(""), 1)


def _name(configured: Connection) -> str:
    return configured.model[:100] or "the configured command"

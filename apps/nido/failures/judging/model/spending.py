"""Store a repository's choice of judge, its daily budget and the tokens that it has spent."""

from datetime import datetime, timedelta

from django.db.models import Sum
from django.utils import timezone

from nido.failures.models import Batch, JudgeChoice, Spending
from nido.llm.budget import Budget
from nido.repos.models import Repository


def choose_judge(repository: Repository, *, uses_model: bool, daily_tokens: int | None) -> None:
    choice = {"chosen": True, "uses_model": uses_model, "trouble": "", "paused_until": None}
    budget = {"daily_tokens": daily_tokens} if daily_tokens else {}
    JudgeChoice.objects.update_or_create(repository=repository, defaults=choice | budget)


def budget_for_request(repository: Repository, batch: Batch) -> Budget:
    """Return what is left of today's budget. Its charge goes into one new Spending row."""
    spending = Spending(repository=repository, batch=batch)

    def set_charge(tokens: int) -> None:
        spending.tokens = tokens
        if tokens:
            spending.save()
        else:
            spending.delete()

    return Budget(JudgeChoice.objects.get(repository=repository).daily_tokens - spent_today(repository), set_charge)


def spent_today(repository: Repository) -> int:
    today = Spending.objects.filter(repository=repository, time__date=timezone.localdate(timezone=repository.zone))
    with timezone.override(repository.zone):
        return int(today.aggregate(total=Sum("tokens", default=0))["total"])


def last_request_time(repository: Repository) -> datetime | None:
    return Spending.objects.filter(repository=repository).values_list("time", flat=True).last()


def requests_this_hour(repository: Repository) -> int:
    return Spending.objects.filter(repository=repository, time__gt=timezone.now() - timedelta(hours=1)).count()


def count_recent_failures(repository: Repository, task_name: str) -> int:
    """Return how many of the task's last four paid requests brought no valid answer."""
    latest = Spending.objects.filter(repository=repository, batch__task=task_name).order_by("-pk")
    return list(latest.values_list("batch__answered_by", flat=True)[:4]).count("")

"""The Judges page, where an admin sees what a model would cost and chooses who judges the turns."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nido.accounts.audit import record_audit_event
from nido.accounts.models import Role
from nido.dashboard.access import current_user, requires_role
from nido.dashboard.forms import JudgeForm
from nido.dashboard.pages import render_page, repository_url, with_repository
from nido.failures.grouping import embeddings
from nido.failures.judging.model.spending import choose_judge, spent_today
from nido.failures.models import JudgeChoice
from nido.llm.configuration import configured_connection, model_name
from nido.llm.prices import price_in_dollars
from nido.llm.task import Scope
from nido.pipeline.judging import reason_to_delay_run
from nido.pipeline.model_tasks import DEFAULT_TASK, TASKS
from nido.pipeline.tasks import request_judging
from nido.proposals.chores.install import propose_skill
from nido.repos.models import Repository


@require_safe
@with_repository
def judge_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    context = {
        "choice": JudgeChoice.objects.filter(repository=repository).first() or JudgeChoice(),
        "estimate": _estimate_all_tasks(repository),
        "is_configured": configured_connection() is not None,
        "pace": reason_to_delay_run(repository),
        "spent": spent_today(repository),
        "has_embeddings": embeddings.has_embeddings(),
    }
    return render_page(request, repository, "judges.html", context)


@require_POST
@with_repository
@requires_role(Role.ADMIN)
def save_judge_choice(request: HttpRequest, repository: Repository) -> HttpResponse:
    form = JudgeForm(request.POST)
    if not form.is_valid() or (form.cleaned_data["judge"] == "model" and configured_connection() is None):
        messages.error(request, "Choose a judge that is set up, and a budget of at least 1,000 tokens.")
        return redirect(repository_url("judges", repository))
    judge = form.cleaned_data["judge"]
    choose_judge(repository, uses_model=judge == "model", daily_tokens=form.cleaned_data["daily_tokens"])
    record_audit_event(
        current_user(request), repository, "judge chosen", f"{judge}, daily tokens {form.cleaned_data['daily_tokens']}"
    )
    if judge == "agent":
        return redirect(propose_skill(repository, "feedback"))
    if judge == "model":
        request_judging(repository)
    return redirect(repository_url("judges" if judge == "model" else "queue", repository))


def _estimate_all_tasks(repository: Repository) -> dict[str, object]:
    """Return the cost of every task's waiting work, because choosing the model allows all of it."""
    estimates = {task.name: task.estimate(Scope(repository)) for task in TASKS}
    tokens_in = sum(estimate.tokens_in for estimate in estimates.values())
    tokens_out = sum(estimate.tokens_out for estimate in estimates.values())
    return {
        "turns": estimates[DEFAULT_TASK].items,
        "model": model_name(),
        "tokens": tokens_in + tokens_out,
        "dollars": price_in_dollars(model_name(), tokens_in, tokens_out),
    }

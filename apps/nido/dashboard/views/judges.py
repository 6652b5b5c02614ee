"""Choosing who judges the turns, with what a model would cost."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nido.accounts.audit import audit
from nido.accounts.models import Role
from nido.dashboard.access import needs, reviewer_of
from nido.dashboard.forms import JudgeForm
from nido.dashboard.pages import page, url_for, with_repository
from nido.failures.grouping import embeddings
from nido.failures.judging.model import paid
from nido.failures.judging.model.batches import unjudged
from nido.failures.models import JudgeChoice
from nido.pipeline.judging import why_the_model_waits
from nido.pipeline.tasks import request_judging
from nido.proposals.chores.install import propose_skill
from nido.repos.models import Repository


@require_safe
@with_repository
def judge_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    context = {
        "choice": JudgeChoice.objects.filter(repository=repository).first() or JudgeChoice(),
        "estimate": paid.estimate(unjudged(repository)),
        "is_configured": paid.connection() is not None,
        "pace": why_the_model_waits(repository),
        "spent": paid.spent_today(repository),
        "has_embeddings": embeddings.has_embeddings(),
    }
    return page(request, repository, "judges.html", context)


@require_POST
@with_repository
@needs(Role.ADMIN)
def choose(request: HttpRequest, repository: Repository) -> HttpResponse:
    form = JudgeForm(request.POST)
    if not form.is_valid() or (form.cleaned_data["judge"] == "model" and paid.connection() is None):
        messages.error(request, "Choose a judge that is set up, and a budget of at least 1,000 tokens.")
        return redirect(url_for("judges", repository))
    judge = form.cleaned_data["judge"]
    paid.choose_judge(repository, uses_model=judge == "model", daily_tokens=form.cleaned_data["daily_tokens"])
    audit(
        reviewer_of(request), repository, "judge chosen", f"{judge}, daily tokens {form.cleaned_data['daily_tokens']}"
    )
    if judge == "agent":
        return redirect(propose_skill(repository, "feedback"))
    if judge == "model":
        request_judging(repository)
    return redirect(url_for("judges" if judge == "model" else "queue", repository))

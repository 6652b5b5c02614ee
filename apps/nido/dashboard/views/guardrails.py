"""The guardrail register: which rules bind the agents, where, and why."""

from contextlib import suppress

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nido.dashboard.access import reviewer_of
from nido.dashboard.forms import GuardrailFilter, Numbers
from nido.dashboard.pages import page, url_for, with_repository
from nido.health.figures import figures_of
from nido.health.models import Outcome
from nido.pipeline.refresh import update_register
from nido.register.models import UNACKNOWLEDGED, Guardrail
from nido.register.refresh import acknowledge
from nido.repos.git import GitError
from nido.repos.models import Repository

_FLAGS_SHOWN = 50


@require_safe
@with_repository
def guardrail_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    with suppress(GitError):  # then it shows the last look
        update_register(repository)
    figures_of(repository, may_lag=True)
    form = GuardrailFilter(request.GET)
    form.is_valid()  # a filter with a wrong value is left out
    rows = Guardrail.objects.filter(repository=repository).select_related("approval__proposal__pattern")
    found = Paginator(rows.filter(_wanted(form.cleaned_data), in_force=True), 100).get_page(request.GET.get("page"))
    fix_ids = [row.approval.proposal.fix_id for row in found if row.approval]
    outcomes = {outcome.fix_id: outcome for outcome in Outcome.objects.filter(fix_id__in=filter(None, fix_ids))}
    context = {
        "form": form,
        "found": found,
        "listed": [(row, outcomes.get(row.approval.proposal.fix_id) if row.approval else None) for row in found],
        "flagged": rows.filter(UNACKNOWLEDGED)[:_FLAGS_SHOWN],
        "is_filtered": any(form.cleaned_data.values()),
    }
    return page(request, repository, "health/guardrails.html", context)


@require_POST
@with_repository
def acknowledge_changes(request: HttpRequest, repository: Repository) -> HttpResponse:
    shown = Numbers().to_python(request.POST.getlist("guardrails"))
    acknowledge(Guardrail.objects.filter(repository=repository, pk__in=shown), reviewer_of(request))
    return redirect(url_for("guardrails", repository))


def _wanted(given: dict[str, str]) -> Q:
    wanted = Q(kind=given["kind"]) if given.get("kind") else Q()
    if given.get("origin"):
        wanted &= Q(is_as_approved=given["origin"] == "nido")
    for word in given.get("q", "").split()[:10]:
        wanted &= Q(text__icontains=word) | Q(path__icontains=word)
    return wanted

"""The Guardrails page: the rules in force, and where each came from."""

from contextlib import suppress

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nido.dashboard.access import current_user
from nido.dashboard.forms import GuardrailFilter, IdListField
from nido.dashboard.pages import paginate, render_page, repository_url, with_repository
from nido.health.figures import get_figures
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
    with suppress(GitError):  # show the register as it was last read
        update_register(repository)
    get_figures(repository, allow_stale=True)
    form = GuardrailFilter(request.GET)
    form.is_valid()  # a filter with a wrong value is left out
    rows = Guardrail.objects.filter(repository=repository).select_related("approval__proposal__pattern")
    found = paginate(request, rows.filter(_build_filter(form.cleaned_data), in_force=True), 100)
    fix_ids = [row.approval.proposal.fix_id for row in found if row.approval]
    outcomes = {outcome.fix_id: outcome for outcome in Outcome.objects.filter(fix_id__in=filter(None, fix_ids))}
    context = {
        "form": form,
        "found": found,
        "listed": [(row, outcomes.get(row.approval.proposal.fix_id) if row.approval else None) for row in found],
        "flagged": rows.filter(UNACKNOWLEDGED)[:_FLAGS_SHOWN],
        "is_filtered": any(form.cleaned_data.values()),
    }
    return render_page(request, repository, "health/guardrails.html", context)


@require_POST
@with_repository
def acknowledge_changes(request: HttpRequest, repository: Repository) -> HttpResponse:
    shown = IdListField().to_python(request.POST.getlist("guardrails"))
    acknowledge(Guardrail.objects.filter(repository=repository, pk__in=shown), current_user(request))
    return redirect(repository_url("guardrails", repository))


def _build_filter(filters: dict[str, str]) -> Q:
    condition = Q(kind=filters["kind"]) if filters.get("kind") else Q()
    if filters.get("origin"):
        condition &= Q(is_as_approved=filters["origin"] == "nido")
    for word in filters.get("q", "").split()[:10]:
        condition &= Q(text__icontains=word) | Q(path__icontains=word)
    return condition

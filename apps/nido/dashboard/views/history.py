"""Decisions, with the diffs that were shown and the commits that they became."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from nido.dashboard.access import current_user
from nido.dashboard.diffs import build_diffs
from nido.dashboard.pages import paginate, render_page, show_refusal, with_repository
from nido.failures.models import Amendment
from nido.proposals.models import Decision
from nido.repos.models import Repository
from nido.writeback import approvals

_decisions = Decision.objects.select_related("proposal__pattern", "proposal__repository", "revision", "delivery")


@require_safe
@with_repository
def decision_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    decisions = _decisions.filter(proposal__repository=repository).defer("revision__content")
    context = {
        "found": paginate(request, decisions),
        "amendments": Amendment.objects.filter(repository=repository)[:50],
    }
    return render_page(request, repository, "history/history.html", context)


@require_safe
def decision_page(request: HttpRequest, decision_id: int) -> HttpResponse:
    decision = get_object_or_404(_decisions, pk=decision_id)
    proposal = decision.proposal
    diffs = build_diffs(decision.revision.change) if decision.revision else []
    context = {"decision": decision, "proposal": proposal, "pattern": proposal.pattern, "diffs": diffs}
    return render_page(request, proposal.repository, "history/decision.html", context)


@require_POST
def undo(request: HttpRequest, decision_id: int) -> HttpResponse:
    decision = get_object_or_404(_decisions, pk=decision_id)
    with show_refusal(request):
        approvals.undo(decision, current_user(request))
        return redirect(decision.proposal)
    return redirect("decision", decision.pk)

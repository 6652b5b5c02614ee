"""The Deliveries page, and retrying, cancelling and reverting a delivery."""

from collections.abc import Callable

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from nido.dashboard.access import current_user
from nido.dashboard.pages import paginate, render_page, repository_url, show_refusal, with_repository
from nido.pipeline.tasks import request_delivery
from nido.proposals.chores.revert import propose_revert
from nido.repos.models import Repository
from nido.writeback import approvals
from nido.writeback.models import NOT_LIVE, Delivery, SideBranch

_deliveries = Delivery.objects.select_related("repository", "decision__proposal", "revision", "side_branch")


@require_safe
@with_repository
def delivery_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    deliveries = _deliveries.filter(repository=repository).defer("revision__content").prefetch_related("events")
    ended = deliveries.exclude(state__in=NOT_LIVE).order_by("-pk")
    context = {
        "under_way": deliveries.filter(state__in=NOT_LIVE).order_by("pk"),
        "found": paginate(request, ended, 25),
        "side": SideBranch.objects.filter(repository=repository, state=SideBranch.State.OPEN).first(),
    }
    return render_page(request, repository, "history/deliveries.html", context)


@require_POST
def retry(request: HttpRequest, delivery_id: int) -> HttpResponse:
    return _update_delivery(request, delivery_id, approvals.retry)


@require_POST
def cancel(request: HttpRequest, delivery_id: int) -> HttpResponse:
    return _update_delivery(request, delivery_id, approvals.cancel)


@require_POST
def revert(request: HttpRequest, delivery_id: int) -> HttpResponse:
    delivery = get_object_or_404(_deliveries, pk=delivery_id, state=Delivery.State.DELIVERED)
    with show_refusal(request):
        return redirect(propose_revert(delivery.decision.proposal, delivery.commit))
    return redirect(delivery)


def _update_delivery(request: HttpRequest, delivery_id: int, act: Callable[[Delivery, User], None]) -> HttpResponse:
    delivery = get_object_or_404(_deliveries, pk=delivery_id)
    with show_refusal(request):
        act(delivery, current_user(request))
        request_delivery(delivery)
    return redirect(repository_url("deliveries", delivery.repository))

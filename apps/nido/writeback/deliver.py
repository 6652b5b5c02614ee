"""Delivering a repository's approvals in order, one commit each. Safe to run twice."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import QuerySet
from django.utils import timezone

from nido.repos.leases import LeaseBusy, lease
from nido.repos.models import Repository
from nido.writeback.attempt import Attempt
from nido.writeback.models import UNFINISHED, Cause, Delivery, Step
from nido.writeback.routes import get_route

State = Delivery.State
_REPOSITORY_WIDE_CAUSES = (Cause.OUTAGE, Cause.CREDENTIALS)


def unfinished_deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.filter(state__in=UNFINISHED).order_by("pk")


def due_deliveries() -> QuerySet[Delivery]:
    return unfinished_deliveries().filter(due__lte=timezone.now()).exclude(state=State.FAILED)


def deliver_due(repository: Repository) -> None:
    with suppress(LeaseBusy), lease(write_lease_name(repository)) as extend_lease:
        repository.refresh_from_db()
        waiting: set[int] = set()  # each is tried once in this call, unless the branch moved under it
        while delivery := _next_delivery(repository, waiting):
            failing = _with_shared_failure(list(unfinished_deliveries().filter(repository=repository)))
            Attempt(delivery, get_route(repository), extend_lease).run()
            if delivery.state in (State.DELIVERED, State.COMMITTED):
                _resume(failing)
                waiting -= {other.pk for other in failing}
            elif delivery.state == State.WAITING and delivery.cause != Cause.RACE:
                waiting.add(delivery.pk)


def refresh_from_remote(repository: Repository) -> None:
    """Fetch the remote, and update the state of the open pull request."""
    with suppress(LeaseBusy), lease(write_lease_name(repository)):
        repository.refresh_from_db()
        get_route(repository).refresh()


def write_lease_name(repository: Repository) -> str:
    """Return the name of the lease that a worker must hold to write to the repository."""
    return f"write {repository.pk}"


def _next_delivery(repository: Repository, waiting: set[int]) -> Delivery | None:
    deliveries = list(unfinished_deliveries().filter(repository=repository).select_related("revision"))
    failing = _with_shared_failure(deliveries)
    for position, delivery in enumerate(deliveries):
        if delivery.pk in waiting or delivery.state == State.FAILED or delivery.due > timezone.now():
            continue
        # A commit that may have landed is looked for first, whatever else waits.
        if delivery.state == State.WRITING or (delivery.commit and delivery.cause) or delivery.cancelled_by_id:
            return delivery
        if earlier := next((e for e in deliveries[:position] if delivery.change.builds_on(e.change)), None):
            if earlier.state in (State.WAITING, State.FAILED):
                _pause(delivery, f"An earlier approval for {earlier.revision.path} must be delivered first.")
        elif not delivery.cause and any(other.pk < delivery.pk for other in failing):
            _pause(delivery, "Paused, because an earlier delivery failed for a reason that affects this one too.")
        else:
            return delivery
    return None


def _with_shared_failure(deliveries: Sequence[Delivery]) -> list[Delivery]:
    """Return the deliveries whose failure would affect the others too.

    A refusal may be about one change only, so it counts once two deliveries have had it.
    """
    refusals = Counter(delivery.signature for delivery in deliveries if delivery.cause == Cause.REFUSED)
    return [d for d in deliveries if d.cause in _REPOSITORY_WIDE_CAUSES or refusals[d.signature] > 1]


def _pause(delivery: Delivery, reason: str) -> None:
    if delivery.detail != reason and unfinished_deliveries().filter(pk=delivery.pk).update(
        state=State.WAITING, detail=reason
    ):
        delivery.state = State.WAITING
        delivery.record(Step.PLAN, f"Waiting: {reason}", went_well=False)


def _resume(failing: Sequence[Delivery]) -> None:
    rows = unfinished_deliveries().filter(pk__in=[delivery.pk for delivery in failing])
    rows.update(state=State.QUEUED, due=timezone.now(), detail="", cause="", signature="", attempts=0, outages=0)

"""Delivering a repository's approvals in order, one commit each. Safe to run twice, and to kill."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from nido.failures.models import Fix, Pattern
from nido.failures.verdict import Verdict
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy
from nido.proposals.workspace import Moved, Workspace
from nido.repos import clones
from nido.repos.errors import Refusal
from nido.repos.leases import Busy, lease
from nido.repos.models import Repository
from nido.repos.policy import ForbiddenPath
from nido.repos.tree import Tree
from nido.writeback.branches import check_ready, holds, move_branch
from nido.writeback.commits import build_commit
from nido.writeback.models import UNFINISHED, Delivery

_LOCAL_RETRY, _REMOTE_RETRY = timedelta(seconds=2), timedelta(seconds=60)


def unfinished() -> QuerySet[Delivery]:
    return Delivery.objects.filter(state__in=UNFINISHED).order_by("pk")


def deliver_due(repository: Repository) -> None:
    with suppress(Busy), lease(_lease_name(repository)) as keep_alive:
        blocked: set[str] = set()  # files with an earlier approval still to land; later ones are built on it
        last = 0
        while delivery := unfinished().filter(repository=repository, pk__gt=last).first():
            keep_alive()
            last, paths = delivery.pk, {file.path for file in delivery.revision.change.shown}
            if paths & blocked or delivery.due > timezone.now() or not _deliver(delivery):
                blocked |= paths


def refresh_clone(repository: Repository) -> None:
    with suppress(Busy), lease(_lease_name(repository)):
        clones.catch_up(repository)


def _lease_name(repository: Repository) -> str:
    return f"write {repository.pk}"


def _deliver(delivery: Delivery) -> bool:
    """Says whether the delivery has come to an end."""
    repository, row = delivery.repository, unfinished().filter(pk=delivery.pk)
    try:
        if repository.url:
            clones.catch_up(repository)
        if not (delivery.commit and holds(repository, delivery.commit)):
            row.update(commit="")
            if (
                delivery.revision.remedy == Remedy.NOTE
                and delivery.decision.proposal.pattern.verdict == Verdict.PROCESS
            ):
                raise Moved("The behaviour recurred before the note was committed, so it needs a mechanism now.")
            tree = Tree.at_tip(repository)
            check_ready(repository, [file.path for file in delivery.revision.change.shown])
            files = Workspace(tree).apply(delivery.revision.change)
            delivery.commit = build_commit(tree, files, delivery.decision, delivery.revision)
            # From here it cannot be undone, and after a crash this id tells whether the commit landed.
            if not row.update(state=Delivery.State.WRITING, commit=delivery.commit):
                return True
            move_branch(repository, tree.commit, delivery.commit)
    except (Moved, ForbiddenPath) as refusal:
        _return_for_review(delivery, str(refusal))
    except Refusal as refusal:
        retry = _REMOTE_RETRY if repository.url else _LOCAL_RETRY
        row.update(state=Delivery.State.WAITING, detail=str(refusal), due=timezone.now() + retry)
        if not repository.url and delivery.commit:
            with suppress(Refusal):
                if not holds(repository, delivery.commit):
                    row.update(commit="")
        return False
    else:
        _finish(delivery)
    return True


@transaction.atomic
def _return_for_review(delivery: Delivery, reason: str) -> None:
    delivery.repository.lock()
    if unfinished().filter(pk=delivery.pk).update(state=Delivery.State.RETURNED, detail=reason):
        proposal = Proposal.objects.filter(pk=delivery.decision.proposal_id)
        proposal.update(state=Proposal.State.PENDING, returned_because=reason)


@transaction.atomic
def _finish(delivery: Delivery) -> None:
    delivery.repository.lock()
    if not unfinished().filter(pk=delivery.pk).update(state=Delivery.State.DELIVERED, detail=""):
        return
    proposal, change = delivery.decision.proposal, delivery.revision.change
    Proposal.objects.filter(pk=proposal.pk).update(state=Proposal.State.DELIVERED)
    if change.remedy == Remedy.INSTALL:
        return
    pattern_id = Pattern.objects.get(pk=proposal.pattern_id).survivor.pk
    added = change.ledger if change.ledger and change.ledger.added_count is not None else None
    Fix.objects.create(
        pattern_id=pattern_id,
        time=timezone.now(),
        status=Remedy(change.remedy).status_after.value,
        ledger_day=change.day,
        ledger_heading=added.edit.heading if added else "",
        ledger_count=added.added_count if added else None,
    )
    Pattern.objects.filter(pk=pattern_id).update(counted_with="")
    delivery.repository.evidence_changed()

"""An approval and its delivery begin together, and are undone together."""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from nido.proposals import gate
from nido.proposals.models import Decision, Proposal
from nido.repos.errors import Refusal
from nido.writeback.models import UNDO_TIME, UNFINISHED, Delivery


@transaction.atomic
def approve(proposal: Proposal, choice: gate.Choice, *, digest: str, reviewer: User, reason: str = "") -> Delivery:
    decision = gate.approve(proposal, choice, digest=digest, reviewer=reviewer, reason=reason)
    assert decision.revision, "the check constraint guarantees one"
    repository, due = proposal.pattern.repository, timezone.now() + UNDO_TIME
    return Delivery.objects.create(repository=repository, decision=decision, revision=decision.revision, due=due)


@transaction.atomic
def undo(decision: Decision, reviewer: User) -> None:
    gate.reopen(decision, reviewer)
    if decision.kind == Decision.Kind.APPROVED:
        stoppable = Delivery.objects.filter(decision=decision, state__in=UNFINISHED, commit="")
        if not stoppable.update(state=Delivery.State.UNDONE, detail=""):
            raise Refusal("It is too late to undo: the commit has been made. Use `git revert` to take it out.")

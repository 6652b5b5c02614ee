"""Asking a coding agent for a repair."""

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from nido.accounts.audit import record_audit_event
from nido.errors import Refusal
from nido.proposals.gate.decisions import reload_pending
from nido.proposals.models import Proposal, Repair


@transaction.atomic
def queue_repair(proposal: Proposal, by: User | str) -> Repair:
    if not settings.REPAIR_COMMAND:
        raise Refusal("No coding agent is configured: set NIDO_REPAIR_COMMAND.")
    reload_pending(proposal)
    if not proposal.can_be_repaired:
        raise Refusal("There is nothing here for an agent to repair.")
    if proposal.pattern:
        proposal.pattern.pin()
    if waiting := proposal.repairs.filter(state__in=Repair.UNDER_WAY).first():
        return waiting
    record_audit_event(by, proposal.repository, "agent asked", f"proposal {proposal.pk}")
    return Repair.objects.create(proposal=proposal)

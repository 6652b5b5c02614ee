"""Turning a proposal into exact bytes. This only reads the repository."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from nido.errors import Refusal
from nido.failures.models import Pattern
from nido.proposals.change import Change
from nido.proposals.chores.kinds import CHORES
from nido.proposals.destinations import destination_at, is_destination
from nido.proposals.editing.agent_draft import write_draft
from nido.proposals.editing.edits import Edits
from nido.proposals.editing.existing_rules import rule_to_replace
from nido.proposals.editing.guard import write_guard
from nido.proposals.editing.heals import log_marks, mark_log
from nido.proposals.editing.ledger import mark_ledger
from nido.proposals.editing.rule_file import write_text
from nido.proposals.editing.workspace import Workspace
from nido.proposals.gate.notices import route_notices
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy


class NoteForbidden(Refusal):
    pass


@dataclass
class Preview:
    """A proposal as it stands now: its change, or what stands in the way of one."""

    change: Change | None = None
    obstacle: Refusal | None = None
    notices: list[str] = field(default_factory=list)


def preview(proposal: Proposal, *, with_notices: bool = True) -> Preview:
    repository = proposal.repository
    try:
        edits = Edits(repository, Workspace.after_queue(repository))
        if proposal.pattern is None and proposal.remedy is Remedy.REPAIR:
            write_draft(proposal, edits)
        elif proposal.pattern is None:
            CHORES[proposal.chore].build(proposal, edits)
        else:
            _build(proposal, proposal.pattern, edits)
        change = edits.change(proposal.remedy.value)
        return Preview(
            change, notices=edits.notices + (route_notices(repository, change.files) if with_notices else [])
        )
    except Refusal as refusal:
        return Preview(obstacle=refusal)


def _build(proposal: Proposal, pattern: Pattern, edits: Edits) -> None:
    destination = destination_at(proposal.destination)
    if proposal.remedy is not Remedy.REPAIR and not is_destination(edits.tree, destination.path):
        raise Refusal(f"{proposal.destination} is not a destination in this repository; pick one from the list.")
    if destination.is_forbidden(proposal.verdict):
        raise NoteForbidden(
            "This has recurred, so a note is refused. Memory takes only notes; pick another destination."
        )
    if proposal.remedy is Remedy.REPAIR:
        path = write_draft(proposal, edits)
    elif proposal.remedy is Remedy.GUARD:
        path = write_guard(proposal.guard, edits)
        rule_to_replace(proposal, edits)
    else:
        path = write_text(proposal, edits, destination)
    _mark(
        edits,
        "ledger",
        partial(mark_ledger, edits, pattern, proposal.remedy, edits.rule or proposal.rule or proposal.text, path),
    )
    for mark in log_marks(proposal, pattern):
        _mark(
            edits,
            mark,
            partial(mark_log, edits, proposal, mark, rule=edits.rule or proposal.text, target=path, day=edits.day),
        )


def _mark(edits: Edits, name: str, write: Callable[[], None]) -> None:
    try:
        write()
    except Refusal as refusal:
        edits.notices.append(f"The {name} is left out: {refusal} “Sync the ledger” can make up for it later.")
        edits.left_out.append(name)

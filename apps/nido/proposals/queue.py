"""The order in which proposals are put to a reviewer. Each row stores its place, so that a page reads only a few."""

import struct
from datetime import date
from math import inf, log2

from django.db import connection, transaction
from django.db.models import Max, Q

from nido.failures.verdict import Verdict
from nido.proposals.models import UNPLACED, Proposal, ProposalQuerySet
from nido.proposals.remedies import Remedy
from nido.repos.models import Repository

_HALF_LIFE_DAYS = 90
_TITLE_BYTES = 1000  # an index entry has a limit

# A place begins with its tab's byte.
TABS = {
    Verdict.PROCESS.value: Q(place__gte=b"\0", place__lt=b"\1"),
    Verdict.PATCH.value: Q(place__gte=b"\1"),
}


def rank(recurrence: int, days_since_seen: int, confidence: float, *, is_worded: bool) -> float:
    """Recurrence leads. Age and doubt can each halve a proposal's weight, and so does having no rule to read."""
    recency = 0.5 + 0.5 / 2 ** min(max(days_since_seen, 0) / _HALF_LIFE_DAYS, 50)
    return log2(1 + recurrence) * recency * (0.5 + confidence / 2) * (1 if is_worded else 0.5)


def pending_in(repository: Repository) -> ProposalQuerySet:
    return Proposal.objects.filter(repository=repository, state=Proposal.State.PENDING)


def queue(repository: Repository) -> list[Proposal]:
    """All the pending proposals: those that need a mechanism, then the first-time ones."""
    proposals, newest = pending_in(repository).select_related("pattern").order_by("pk"), _newest(repository)
    return sorted(proposals, key=lambda proposal: _order(proposal, newest))


@transaction.atomic
def place_proposals(repository: Repository) -> None:
    """Give a place to those that have none, or to all once the newest evidence is of another day."""
    repository.lock()
    newest = _newest(repository)
    due = pending_in(repository).filter(Q(place=UNPLACED) | ~Q(placed_as_of=newest)).select_related("pattern")
    if rows := [(_packed(*_order(proposal, newest)), newest.isoformat(), proposal.pk) for proposal in due]:
        with connection.cursor() as cursor:  # `bulk_update` takes seconds to build its statement for thousands
            cursor.executemany("UPDATE proposals_proposal SET place = %s, placed_as_of = %s WHERE id = %s", rows)


def _newest(repository: Repository) -> date:
    """Age is measured from the newest evidence, so that the order does not drift from day to day."""
    return pending_in(repository).aggregate(day=Max("pattern__last_seen"))["day"] or date.min


def _order(proposal: Proposal, newest: date) -> tuple[bool, float, str]:
    weight = inf if proposal.chore in (Remedy.REVERT, Remedy.MEND) else -(proposal.chore == Remedy.IDEA)
    if pattern := proposal.pattern:
        age, is_worded = (newest - (pattern.last_seen or newest)).days, bool(proposal.text or proposal.reworded)
        weight = rank(pattern.recurrence, age, pattern.confidence, is_worded=is_worded)
    return proposal.tab == Verdict.PATCH, -weight, proposal.title


def _packed(is_first_time: bool, lightness: float, title: str) -> bytes:
    """Bytes that sort as the three values do, whatever the database's collation."""
    bits = int.from_bytes(struct.pack(">d", abs(lightness)), "big")
    number = 2**63 + (-bits if lightness < 0 else bits)
    return struct.pack(">?Q", is_first_time, number) + title.encode()[:_TITLE_BYTES]

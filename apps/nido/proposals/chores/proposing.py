"""Adding chores to the review queue without duplicates, and withdrawing them."""

from collections.abc import Collection
from typing import Any, Unpack

from django.db import transaction

from nido.proposals.details import Details
from nido.proposals.models import OPEN_STATES, Proposal
from nido.proposals.queue import update_sort_keys
from nido.proposals.remedies import Remedy
from nido.proposals.states import change_states
from nido.repos.models import Repository


@transaction.atomic
def propose_chore(
    repository: Repository, chore: Remedy, key: str, *, title: str, reason: str, path: str, **details: Unpack[Details]
) -> Proposal:
    """Return the open proposal for this chore and key. Create it if there is none."""
    repository.lock()
    existing = Proposal.objects.filter(repository=repository, chore=chore, chore_key=key, state__in=OPEN_STATES).first()
    proposal = existing or Proposal.objects.create(
        repository=repository,
        chore=chore,
        chore_key=key,
        rule=title,
        suggestion_reason=reason,
        suggested_destination=path,
        details=details,
    )
    update_sort_keys(repository)
    return proposal


def propose_chore_once(repository: Repository, chore: Remedy, key: str, **fields: Any) -> Proposal | None:
    """Propose the chore, or return None if a person has already decided on it."""
    earlier = Proposal.objects.filter(repository=repository, chore=chore, chore_key=key)
    if earlier.exclude(state__in=[Proposal.State.PENDING, Proposal.State.WITHDRAWN]).exists():
        return None
    return propose_chore(repository, chore, key, **fields)


def withdraw_all_but(repository: Repository, chore: Remedy, still_due: Collection[int]) -> None:
    """Take a kind of chore out of the queue, except for the proposals whose ids are given."""
    others = Proposal.objects.filter(repository=repository, chore=chore).exclude(pk__in=still_due)
    change_states(others, Proposal.State.WITHDRAWN)

"""The legal changes of a proposal's state. No other module writes `Proposal.state`."""

from nido.proposals.models import NO_SORT_KEY, Proposal, ProposalQuerySet

State = Proposal.State

TRANSITIONS: dict[State, set[State]] = {
    State.PENDING: {State.APPROVED, State.REJECTED, State.FIXED, State.SNOOZED, State.MUTED, State.WITHDRAWN},
    # A delivery that is undone, or whose file has changed, goes back for review.
    State.APPROVED: {State.COMMITTED, State.DELIVERED, State.PENDING},
    # A commit on a side branch is made again when its pull request is replaced.
    State.COMMITTED: {State.DELIVERED, State.APPROVED, State.PENDING},
    State.DELIVERED: {State.REVERTED},
    State.REVERTED: set(),
    State.REJECTED: {State.PENDING},
    State.FIXED: {State.PENDING},
    State.SNOOZED: {State.PENDING},
    State.MUTED: {State.PENDING},
    State.WITHDRAWN: {State.PENDING},
}


class IllegalTransition(Exception):
    """The code asked for a change of state that `TRANSITIONS` does not allow."""


def change_state(proposal: Proposal, state: State, *, returned_because: str = "") -> None:
    """Move one proposal to `state`, judging by its stored state. Repeating a change is harmless."""
    row = Proposal.objects.filter(pk=proposal.pk)
    values = {"state": state, "returned_because": returned_because}
    if not row.filter(state__in=[state, *_states_leading_to(state)]).clear_sort_keys(**values):
        raise IllegalTransition(f"Proposal {proposal.pk} cannot go from {row.get().state} to {state}.")
    vars(proposal).update(values, place=NO_SORT_KEY)


def change_states(proposals: ProposalQuerySet, state: State) -> None:
    """Move to `state` those of the proposals that may go there, and leave the others alone."""
    proposals.filter(state__in=_states_leading_to(state)).clear_sort_keys(state=state)


def _states_leading_to(state: State) -> list[State]:
    return [source for source, targets in TRANSITIONS.items() if state in targets]

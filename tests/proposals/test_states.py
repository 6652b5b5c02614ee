import re
from pathlib import Path

import pytest

import nido
from nido.proposals.models import Proposal
from nido.proposals.states import TRANSITIONS, IllegalTransition, State, change_state, change_states
from tests.support.transcripts import corrected


@pytest.fixture
def proposal(repo):
    repo.ingest(corrected())
    return repo.only_proposal()


def test_the_table_covers_every_state():
    assert set(TRANSITIONS) == set(State) == set().union(*TRANSITIONS.values())


def test_a_proposal_cannot_be_delivered_without_an_approval(proposal):
    with pytest.raises(IllegalTransition, match="from pending to delivered"):
        change_state(proposal, State.DELIVERED)

    assert Proposal.objects.get().state == State.PENDING


def test_the_stored_state_decides_and_not_a_stale_copy(proposal):
    change_state(Proposal.objects.get(), State.REJECTED)

    with pytest.raises(IllegalTransition, match="from rejected to approved"):
        change_state(proposal, State.APPROVED)


def test_a_change_of_many_skips_those_that_may_not_make_it(proposal):
    change_state(proposal, State.APPROVED)

    change_states(Proposal.objects.all(), State.WITHDRAWN)

    assert Proposal.objects.get().state == State.APPROVED


def test_no_other_module_writes_the_state():
    writes = re.compile(r"(update|create)\([^)]*state=Proposal\.State|proposal\.state(, [\w.]+)* = ")

    assert [path.name for path in Path(nido.__file__).parent.rglob("*.py") if writes.search(path.read_text())] == []

import re

import pytest

from nido.proposals.models import Decision
from nido.writeback.models import Delivery
from tests.support.transcripts import corrected


@pytest.fixture
def url(repo):
    repo.ingest(corrected())
    return repo.only_proposal().get_absolute_url()


def digest_in(response):
    return re.search(r'name="digest" value="(\w*)"', response.text)[1]


def test_approving_moves_on_to_the_next_proposal(repo, signed_in, url):
    repo.ingest(corrected("Never push to main."))
    [other] = [proposal for proposal in repo.queue() if proposal.get_absolute_url() != url]

    response = signed_in.post(f"{url}approve/", {"digest": digest_in(signed_in.get(url)), "reason": "Agreed"})

    assert response.url == other.get_absolute_url()
    assert Delivery.objects.get().decision.reason == "Agreed"


def test_a_stale_diff_gets_409_and_the_fresh_one(repo, signed_in, url):
    seen = digest_in(signed_in.get(url))
    repo.checkout.commit({"CLAUDE.md": "Rewritten by a teammate\n"})

    stale = signed_in.post(f"{url}approve/", {"digest": seen})

    assert (stale.status_code, Decision.objects.count()) == (409, 0)
    assert "Rewritten by a teammate" in stale.text
    assert signed_in.post(f"{url}approve/", {"digest": digest_in(stale)}).status_code == 302


def test_wording_that_was_never_drawn_as_a_diff_cannot_be_approved(signed_in, url):
    response = signed_in.post(f"{url}approve/", {"digest": digest_in(signed_in.get(url)), "rule": "Something else."})

    assert (response.status_code, Decision.objects.count()) == (409, 0)


def test_a_note_that_was_on_screen_is_not_accepted_once_the_behaviour_has_recurred(repo, signed_in, url):
    note = digest_in(signed_in.get(url))
    repo.ingest(corrected(day="2026-07-02"))

    assert signed_in.post(f"{url}approve/", {"digest": note}).status_code == 409


def test_the_server_refuses_a_note_for_a_process_verdict(repo, signed_in, url):
    form = {"destination": ".claude/memory.md"}
    form["digest"] = digest_in(signed_in.post(f"{url}revise/", form, follow=True))
    repo.ingest(corrected(day="2026-07-02"))

    response = signed_in.post(f"{url}approve/", form)

    assert (response.status_code, Decision.objects.count()) == (422, 0)
    assert "a note is not enough. Memory holds only notes" in response.text


def test_a_rejection_keeps_the_diff_and_can_be_undone(repo, signed_in, url):
    signed_in.post(f"{url}reject/", {"digest": digest_in(signed_in.get(url))})
    rejection = Decision.objects.get()
    assert (rejection.revision.rule, repo.queue()) == ("Use pnpm, not npm.", [])

    assert signed_in.post(f"/history/{rejection.pk}/undo/").url == url
    assert [decision.kind for decision in Decision.objects.all()] == ["undone", "rejected"]


def test_a_decision_is_never_changed(repo, url):
    decision = repo.reject(repo.only_proposal())

    with pytest.raises(TypeError, match="never changed"):
        decision.save()


def test_a_decided_proposals_url_leads_to_its_decision(repo, signed_in, url):
    delivery = repo.approve(repo.only_proposal())
    repo.deliver()
    delivery.refresh_from_db()

    assert delivery.commit[:7] in signed_in.get(url, follow=True).text


def test_a_checkout_that_is_gone_is_a_sentence_not_an_error_page(repo, signed_in, url):
    repo.checkout.path.rename(repo.checkout.path.with_name("moved"))

    assert "no longer" in signed_in.get(url).text


def test_a_proposal_can_be_rejected_whatever_its_wording(signed_in, url):
    assert signed_in.post(f"{url}reject/", {"rule": "x" * 3000}).status_code == 302


def test_deciding_a_proposal_that_is_gone_says_so(signed_in, url):
    assert "That proposal is gone" in signed_in.post("/proposals/999/approve/", follow=True).text

from datetime import timedelta

import pytest
from django.utils import timezone

from nido.health.figures import get_figures
from nido.pipeline.analysis import analyse
from nido.proposals.models import Decision, Proposal
from tests.support.transcripts import corrected


@pytest.fixture
def answer(repo, signed_in):
    repo.ingest(corrected())
    url = repo.only_proposal().get_absolute_url()

    def post(answer, **form):
        response = signed_in.post(f"{url}answer/", {"answer": answer, **form})
        analyse(repo.row)
        return response

    return post


def test_fixed_elsewhere_makes_the_pattern_structured_and_writes_nothing(repo, checkout, answer):
    commit, before = checkout.git("rev-parse", "HEAD").strip(), checkout.every_byte()

    answer("fixed", commit=f"https://git.example.org/team/app/commit/{commit[:10]}")

    assert (repo.only_pattern().status, repo.queue(), Decision.objects.get().commit) == ("structured", [], commit)
    assert checkout.every_byte() == before
    repo.ingest(corrected(day="2099-01-01"))
    assert repo.only_proposal().pattern.has_regressed


def test_the_commit_must_exist_and_be_on_the_branch(repo, checkout, answer):
    checkout.git("switch", "--quiet", "--create", "feature")
    checkout.commit({"lint.toml": ""})
    typed = {"": "Give the commit", "--all": "Give the commit", "abcdef12": "finds no commit"}

    for commit, reason in (typed | {checkout.git("rev-parse", "HEAD"): "is not on main yet"}).items():
        assert reason in answer("fixed", commit=commit).text
    assert Decision.objects.count() == 0


def test_a_snoozed_proposal_comes_back_when_its_time_is_up_and_not_before(repo, answer):
    answer("week")
    repo.ingest(corrected(day="2026-07-02"))
    assert repo.queue() == []

    Proposal.objects.update(snoozed_until=timezone.now() - timedelta(seconds=1))
    analyse(repo.row)

    assert repo.only_proposal().remedy == "guard"


def test_a_muted_pattern_stays_away_though_it_recurs_and_still_counts_as_open(repo, answer):
    answer("mute")

    repo.ingest(corrected(day="2026-07-02"))

    assert (repo.queue(), repo.only_pattern().status, get_figures(repo.row).weeks[-1].patterns) == ([], "open", 1)


@pytest.mark.parametrize("kind", ["fixed", "month", "mute"])
def test_each_answer_can_be_undone(repo, checkout, signed_in, answer, kind):
    answer(kind, commit=checkout.git("rev-parse", "HEAD"))
    url = f"/history/{Decision.objects.get().pk}/"
    assert "Undo" in signed_in.get(url).text

    signed_in.post(f"{url}undo/")
    analyse(repo.row)

    assert (repo.only_proposal().state, repo.only_pattern().status) == ("pending", "open")

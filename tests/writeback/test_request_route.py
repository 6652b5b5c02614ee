from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from nido.errors import Refusal
from nido.repos import clones
from nido.writeback import approvals
from nido.writeback.repository_settings import switch_route
from tests.support.deliveries import state
from tests.support.transcripts import corrected


def live_rules(repo):
    return [line[2:] for line in repo.target("show", "main:CLAUDE.md").splitlines() if line.startswith("- ")]


def posts(repo):
    return sum(method == "POST" and "/api/" in path for method, path in repo.forge.calls)


@pytest.mark.parametrize(
    ("forge", "how"), [("github", "squash"), ("github", "merge"), ("gitlab", "squash"), ("gitlab", "rebase")]
)
@pytest.mark.slow
def test_five_approvals_are_five_commits_in_one_request_and_live_once_it_is_merged(on_route, forge, how):
    with on_route("request", forge) as repo:
        deliveries = [repo.approve_rule() for _ in range(3)]
        repo.deliver()
        deliveries += [repo.approve_rule() for _ in range(2)]
        repo.commit_outside({"other.txt": "The target moves on"})
        repo.deliver()

        [request] = repo.forge.requests
        assert repo.target("rev-list", "--count", f"main..{request.branch}") == "5"
        assert all(delivery.revision.rule in request.body for delivery in deliveries)
        assert {state(delivery) for delivery in deliveries} == {"committed"}
        assert ({pattern.status for pattern in repo.patterns()}, repo.queue()) == ({"open"}, [])

        late = repo.approve_rule()
        repo.forge.merge(1, how)
        repo.deliver()

        assert live_rules(repo) == [delivery.revision.rule for delivery in deliveries]
        assert {state(delivery) for delivery in deliveries} == {"delivered"}
        assert {delivery.commit for delivery in deliveries} <= set(repo.target("rev-list", "main").split())
        assert [pattern.status for pattern in repo.patterns()].count("patched") == 5
        assert (state(late), repo.branches()) == ("committed", ["main", repo.forge.requests[1].branch])
        assert repo.target("rev-list", "--count", f"main..{repo.forge.requests[1].branch}") == "1"


def test_the_body_carries_the_evidence_as_text(requesting):
    requesting.ingest(corrected("Never push to main, @everyone.\n/merge"))
    requesting.approve(requesting.only_proposal())
    requesting.deliver()

    outside_code = "".join(requesting.forge.requests[0].body.split("```")[::2])
    assert "@everyone" in requesting.forge.requests[0].body
    assert ("Correction of 2026-07-01" in outside_code, "@everyone" in outside_code) == (True, False)


def test_a_squash_is_seen_by_git_alone_even_after_the_rule_was_edited_again(requesting):
    delivery = requesting.approve_rule()
    requesting.deliver()
    squashed = requesting.forge.merge(1, delete_branch=True)
    requesting.commit_outside({"CLAUDE.md": "Rewritten\n"})
    requesting.forge.fail(500, times=9)

    requesting.follow()

    assert (state(delivery), delivery.commit) == ("delivered", squashed)


def test_a_closed_request_reopens_its_proposals_and_those_built_on_them(requesting):
    first = requesting.approve_rule()
    requesting.deliver()
    built_on, apart = requesting.approve_rule(), requesting.approve_rule("db/README.md")
    requesting.forge.close(1)

    requesting.deliver()

    assert [state(first), state(built_on), state(apart)] == ["returned", "returned", "committed"]
    assert "closed without being merged" in first.decision.proposal.returned_because
    assert (len(requesting.queue()), len(requesting.branches())) == (2, 2)


@pytest.mark.parametrize("how", ["squash", "merge"])
@pytest.mark.slow
def test_a_rule_that_was_struck_out_before_the_merge_is_not_called_live(requesting, how):
    struck, kept = requesting.approve_rule(), requesting.approve_rule("db/README.md")
    requesting.deliver()
    requesting.commit_outside({"CLAUDE.md": "No.\n"}, requesting.forge.requests[0].branch)
    requesting.forge.merge(1, how)

    requesting.follow()

    assert (state(struck), state(kept)) == ("returned", "delivered")


def test_a_commit_that_arrives_just_after_the_merge_gets_a_request_of_its_own(requesting):
    first = requesting.approve_rule()
    requesting.deliver()
    late, push = requesting.approve_rule(), clones.push
    with mock.patch.object(clones, "push", lambda *arguments: (requesting.forge.merge(1), push(*arguments))):
        requesting.deliver()

    requesting.follow()
    requesting.deliver()
    requesting.forge.merge(2)
    requesting.follow()

    assert live_rules(requesting) == [first.revision.rule, late.revision.rule]
    assert (state(late), requesting.branches()) == ("delivered", ["main"])


@pytest.mark.parametrize("status", [401, 422])
@pytest.mark.slow
def test_a_request_that_is_refused_is_not_asked_for_again_and_leaves_no_branch(requesting, status):
    delivery = requesting.approve_rule()
    requesting.forge.fail(status, method="POST")

    requesting.deliver()
    requesting.deliver()
    assert (state(delivery), posts(requesting), requesting.branches()) == ("failed", 1, ["main"])
    assert str(status) in delivery.detail

    approvals.retry(delivery, requesting.reviewer)
    requesting.deliver()
    assert (state(delivery), len(requesting.branches())) == ("committed", 2)


def test_a_rate_limit_is_waited_out(requesting):
    delivery = requesting.approve_rule()
    requesting.forge.fail(429, method="POST", headers={"Retry-After": "300"})

    requesting.deliver()
    assert (state(delivery), delivery.due > timezone.now() + timedelta(seconds=290)) == ("waiting", True)

    requesting.deliver()
    assert (state(delivery), requesting.forge.requests[0].head) == ("committed", delivery.commit)


def test_a_request_that_was_opened_despite_a_500_is_not_opened_twice(requesting):
    delivery = requesting.approve_rule()
    requesting.forge.fail(500, method="POST", after=True)

    requesting.deliver()
    requesting.deliver()

    assert (state(delivery), posts(requesting), delivery.side_branch.number) == ("committed", 1, 1)


def test_three_500s_take_the_branch_back_and_go_to_a_person(requesting):
    delivery = requesting.approve_rule()
    requesting.forge.fail(500, method="POST", times=9)

    for _ in range(4):
        requesting.deliver()

    assert (state(delivery), posts(requesting), requesting.branches()) == ("failed", 3, ["main"])


def test_a_description_that_could_not_be_updated_is_caught_up_later(requesting):
    requesting.approve_rule()
    second = requesting.approve_rule()
    requesting.forge.fail(500, method="PATCH")
    requesting.deliver()
    assert (state(second), second.revision.rule in requesting.forge.requests[0].body) == ("committed", False)

    requesting.follow()

    assert second.revision.rule in requesting.forge.requests[0].body


def test_a_branch_that_cannot_be_taken_back_is_named_with_the_command_to_remove_it(requesting):
    delivery = requesting.approve_rule()
    requesting.forge.fail(422, method="POST")
    requesting.refuse_pushes('read old new ref; echo "$new" | grep -q "[^0]"')

    requesting.deliver()
    [branch] = set(requesting.branches()) - {"main"}
    assert state(delivery) == "failed"
    assert f"git push origin --delete {branch}" in delivery.detail

    requesting.target("branch", "--delete", "--force", branch)
    approvals.retry(delivery, requesting.reviewer)
    requesting.deliver()
    assert (state(delivery), len(requesting.branches())) == ("committed", 2)


def test_cancel_withdraws_the_request_and_the_other_changes_get_a_new_one(requesting):
    cancelled, built_on = requesting.approve_rule(), requesting.approve_rule()
    apart = requesting.approve_rule("db/README.md")
    requesting.deliver()
    with pytest.raises(Refusal, match="not live yet"):
        switch_route(requesting.row, "push")

    approvals.cancel(cancelled, requesting.reviewer)
    requesting.deliver()

    assert [state(cancelled), state(built_on), state(apart)] == ["undone", "returned", "committed"]
    assert [request.state for request in requesting.forge.requests] == ["closed", "open"]
    assert requesting.target("rev-list", f"main..{requesting.branches()[1]}") == apart.commit


def test_a_branch_that_others_have_pushed_to_is_never_deleted(requesting):
    requesting.approve_rule()
    requesting.deliver()
    branch = requesting.forge.requests[0].branch
    requesting.commit_outside({"theirs.txt": "Work"}, branch)
    requesting.forge.close(1)

    requesting.follow()

    assert requesting.branches() == ["main", branch]


def test_a_request_that_was_deleted_counts_as_closed(requesting):
    delivery = requesting.approve_rule()
    requesting.deliver()
    requesting.forge.fail(404)

    requesting.follow()

    assert state(delivery) == "returned"


def test_changes_that_get_a_new_request_keep_their_order_through_a_failure(requesting):
    first, second, cancelled = (requesting.approve_rule() for _ in range(3))
    requesting.deliver()
    approvals.cancel(cancelled, requesting.reviewer)
    requesting.refuse_pushes('read old new ref; ! echo "$new" | grep -q "[^0]"')

    requesting.deliver()

    assert [state(first), state(second), state(cancelled)] == ["failed", "waiting", "undone"]


def test_a_second_cancel_is_the_way_out_when_the_remote_is_gone_for_good(requesting):
    delivery = requesting.approve_rule()
    requesting.deliver()
    requesting.forge.git_down = True
    approvals.cancel(delivery, requesting.reviewer)
    for _ in range(3):
        requesting.deliver()
    assert (state(delivery), "Cancel again" in delivery.detail) == ("failed", True)

    approvals.cancel(delivery, requesting.reviewer)

    assert (state(delivery), len(requesting.queue())) == ("undone", 1)

import logging
import shutil
import socket
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from nido.errors import Refusal
from nido.proposals.gate.revisions import preview
from nido.repos import clones
from nido.repos import git as git_module
from nido.repos.registration import add_repository
from nido.writeback import approvals
from nido.writeback.deliver import deliver_due
from nido.writeback.repository_settings import switch_route
from nido.writeback.retry_policy import MAX_OUTAGES
from tests.support.deliveries import state

ELSEWHERE = ["db/README.md", ".claude/skills/release/SKILL.md", "CLAUDE.md"]


def pushes(repo):
    return sum(path.endswith("git-receive-pack") for _, path in repo.forge.calls)


def test_approving_asks_nothing_of_the_remote(pushing):
    pushing.forge.calls.clear()

    pushing.approve_rule()

    assert pushing.forge.calls == []


@pytest.mark.parametrize(("moved", "outcome"), [("new.txt", "delivered"), ("CLAUDE.md", "returned")])
def test_a_teammate_may_push_meanwhile_but_not_to_the_target_file(pushing, moved, outcome):
    delivery = pushing.approve_rule()
    pushing.commit_outside({moved: "Theirs\n"})

    pushing.deliver()

    assert (state(delivery), pushing.target("show", f"main:{moved}")) == (outcome, "Theirs")
    assert [preview(p).change.files[0].before for p in pushing.queue()] == [b"Theirs\n"] * (outcome == "returned")


def test_an_outage_pauses_all_while_one_backs_off_and_its_success_frees_them(pushing):
    deliveries = [pushing.approve_rule(destination) for destination in ELSEWHERE]
    pushing.forge.git_down = True
    pushing.forge.calls.clear()

    pushing.deliver()
    deliver_due(pushing.row)

    assert ([state(delivery) for delivery in deliveries], len(pushing.forge.calls)) == (["waiting"] * 3, 1)
    assert ("503" in deliveries[0].detail, "Paused" in deliveries[2].detail) == (True, True)
    assert deliveries[0].due > timezone.now() + timedelta(seconds=5)

    pushing.forge.git_down = False
    pushing.deliver()
    assert [len(pushing.commits_of(delivery)) for delivery in deliveries] == [1, 1, 1]


def test_a_long_outage_goes_to_a_person_whose_one_retry_frees_all(pushing):
    first, second = (pushing.approve_rule(destination) for destination in ELSEWHERE[:2])
    pushing.forge.git_down = True
    for _ in range(MAX_OUTAGES):
        pushing.deliver()
    assert (state(first), state(second)) == ("failed", "waiting")

    pushing.forge.git_down = False
    approvals.retry(first, pushing.reviewer)
    pushing.deliver()

    assert (state(first), state(second)) == ("delivered", "delivered")


def test_a_refused_push_is_not_repeated_and_two_of_them_pause_the_rest(pushing):
    deliveries = [pushing.approve_rule(destination) for destination in ELSEWHERE]
    hook = pushing.refuse_pushes()

    pushing.deliver()
    pushing.deliver()

    assert ([state(delivery) for delivery in deliveries], pushes(pushing)) == (["failed", "failed", "waiting"], 2)
    assert "protected branch" in deliveries[0].detail
    assert pushing.row.git.tip("main") == pushing.target("rev-parse", "main")

    hook.unlink()
    approvals.retry(deliveries[1], pushing.reviewer)
    pushing.deliver()
    assert [state(delivery) for delivery in deliveries] == ["delivered"] * 3


def test_cancelling_a_failed_delivery_returns_only_those_built_on_it(pushing):
    failed, built_on, apart = pushing.approve_rule(), pushing.approve_rule(), pushing.approve_rule("db/README.md")
    pushing.refuse_pushes("read old new ref; ! git diff --name-only $old $new | grep -x CLAUDE.md")
    pushing.deliver()
    assert [state(failed), state(built_on), state(apart)] == ["failed", "waiting", "delivered"]

    approvals.cancel(failed, pushing.reviewer)

    assert [state(failed), state(built_on), len(pushing.queue())] == ["undone", "returned", 2]


def test_a_push_whose_answer_is_lost_is_found_and_not_made_again(pushing):
    delivery = pushing.approve_rule()
    pushing.forge.lose_push_answer()

    pushing.deliver()

    assert (state(delivery), pushing.commits_of(delivery), pushes(pushing)) == ("delivered", [delivery.commit], 1)


def test_cancel_cannot_deny_a_push_that_landed_unseen(pushing, monkeypatch):
    delivery, answer = pushing.approve_rule(), pushing.forge.answer_git

    def go_down_after_the_push(method, path, *rest):
        result = answer(method, path, *rest)
        pushing.forge.git_down |= path.endswith("git-receive-pack")
        return result

    pushing.forge.lose_push_answer()
    with monkeypatch.context() as patch:
        patch.setattr(pushing.forge, "answer_git", go_down_after_the_push)
        pushing.deliver()
    assert state(delivery) == "waiting"
    with pytest.raises(Refusal, match="too late"):
        approvals.undo(delivery.decision, pushing.reviewer)

    approvals.cancel(delivery, pushing.reviewer)
    pushing.forge.git_down = False
    pushing.deliver()

    assert (state(delivery), len(pushing.commits_of(delivery)), pushing.queue()) == ("delivered", 1, [])


def test_a_token_that_expires_just_after_the_push_does_not_make_it_undoable(pushing, monkeypatch):
    delivery, push = pushing.approve_rule(), clones.push
    monkeypatch.setattr(clones, "push", lambda *words: (push(*words), setattr(pushing.forge, "token", "renewed")))

    pushing.deliver()

    assert (state(delivery), delivery.can_be_undone, len(pushing.commits_of(delivery))) == ("waiting", False, 1)


def test_a_branch_that_was_deleted_on_the_remote_is_not_brought_back(pushing):
    delivery = pushing.approve_rule()
    pushing.target("branch", "--move", "main", "trunk")

    pushing.deliver()

    assert (state(delivery), pushing.branches()) == ("waiting", ["trunk"])


def test_a_token_reaches_no_command_line_log_file_or_page(requesting, signed_in, monkeypatch, caplog):
    token, commands, start = requesting.forge.token, [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda words, **rest: commands.append(words) or start(words, **rest))
    requesting.checkout.git("config", "--global", "credential.helper", "store")
    caplog.set_level(logging.DEBUG)
    delivery, hook = requesting.approve_rule(), requesting.refuse_pushes(f"echo 'you sent {token}'; exit 1")
    requesting.deliver()
    hook.unlink()
    approvals.retry(delivery, requesting.reviewer)
    requesting.forge.fail(401, method="POST", body={"message": f"Bad token {token}"})
    requesting.deliver()

    page = signed_in.get("/deliveries/").text
    assert ("you sent" in page, "Bad token" in page) == (True, True)
    assert token not in f"{commands}{caplog.text}{page}"
    files = [*requesting.inbox.parent.glob("home/**/*"), *requesting.row.git.directory.glob(".git/*")]
    assert not [path for path in files if path.is_file() and token.encode() in path.read_bytes()]


def test_gits_own_helper_serves_both_the_push_and_the_forge(requesting, settings, tmp_path):
    settings.GIT_TOKENS, server = {"another.example.org": "not-for-this-host"}, requesting.forge
    delivery = requesting.approve_rule()
    requesting.deliver()
    assert (state(delivery), delivery.cause) == ("failed", "credentials")

    (tmp_path / "stored").write_text(f"http://someone:{server.token}@{server.host}\n")
    requesting.checkout.git("config", "--global", "credential.helper", f"store --file={tmp_path / 'stored'}")
    approvals.retry(delivery, requesting.reviewer)
    requesting.deliver()

    assert (state(delivery), len(server.requests)) == ("committed", 1)


@pytest.mark.django_db
def test_a_remote_that_never_answers_meets_the_time_limit(monkeypatch):
    monkeypatch.setattr(git_module, "TIME_LIMIT", 1)

    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Refusal, match="did not answer"):
        add_repository(f"http://127.0.0.1:{silent.getsockname()[1]}/app.git", "silent")


def test_a_checkout_can_deliver_through_its_remote_and_is_then_left_alone(repo, checkout, tmp_path):
    with pytest.raises(Refusal, match="has no remote"):
        switch_route(repo.row, "push")
    checkout.git("clone", "--quiet", "--bare", ".", tmp_path / "remote.git")
    checkout.git("remote", "add", "origin", "../remote.git")
    switch_route(repo.row, "push")
    checkout.write({"CLAUDE.md": "Being edited"})
    before = checkout.every_byte()

    delivery = repo.approve_rule()
    repo.deliver()

    assert (state(delivery), checkout.every_byte()) == ("delivered", before)
    assert checkout.git("ls-remote", "origin", "main").startswith(delivery.commit)


def test_a_clone_that_was_deleted_is_made_again(pushing):
    delivery = pushing.approve_rule()
    shutil.rmtree(pushing.row.clone)

    pushing.deliver()

    assert (state(delivery), pushing.commits_of(delivery)) == ("delivered", [delivery.commit])

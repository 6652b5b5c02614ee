import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import redis

from nido.failures.models import Fix
from nido.writeback import approvals
from nido.writeback.deliver import deliver_due, refresh_from_remote
from nido.writeback.models import Delivery
from tests.support.deliveries import killed_after, state
from tests.support.forge_server import forge_server, git
from tests.support.reviewer import Reviewer
from tests.support.services import eventually, redis_server
from tests.support.transcripts import corrected

RULES = ["Never push to main.", "Don't edit applied migrations.", "Always use uv, not pip."]


def make_due():
    for delivery in Delivery.objects.filter(state="queued"):
        Delivery.objects.filter(pk=delivery.pk).update(due=delivery.decision.time)


@pytest.mark.slow
def test_a_worker_that_dies_between_any_two_effects_leaves_exactly_one_commit(any_route):
    repo = any_route
    for effects in count():
        delivery = repo.approve_rule()
        make_due()
        with killed_after(effects) as died:
            deliver_due(repo.row)
        repo.deliver()
        if repo.row.route == "request":
            assert [request.state for request in repo.forge.requests] == ["merged"] * effects + ["open"]
            repo.forge.merge(effects + 1, "merge")
            with killed_after(effects):
                refresh_from_remote(repo.row)
            repo.follow()

        assert (state(delivery), repo.commits_of(delivery)) == ("delivered", [delivery.commit])
        assert repo.target("show", "main:CLAUDE.md") == delivery.change.files[0].after.decode().strip()
        assert (Fix.objects.count(), repo.branches()) == (effects + 1, ["main"])
        if not died:
            break
    assert effects > 8


@pytest.mark.slow
def test_a_worker_that_dies_while_it_cancels_leaves_no_request_behind(requesting):
    for effects in count():
        delivery = requesting.approve_rule()
        requesting.deliver()
        approvals.cancel(delivery, requesting.reviewer)
        with killed_after(effects) as died:
            deliver_due(requesting.row)
        requesting.deliver()

        assert (state(delivery), requesting.branches()) == ("undone", ["main"])
        assert {request.state for request in requesting.forge.requests} == {"closed"}
        if not died:
            break
    assert effects > 8


def test_a_commit_that_was_amended_before_the_restart_is_found_by_its_trailer(repo, checkout):
    for effects in count():
        delivery, commits = repo.approve_rule(), checkout.commit_count()
        make_due()
        with killed_after(effects):
            deliver_due(repo.row)
        if checkout.commit_count() > commits:
            break
        repo.deliver()
    assert state(delivery) == "writing"
    checkout.git("commit", "--quiet", "--amend", "--no-edit", "--date=2020-01-01T00:00:00")

    repo.deliver()

    assert (state(delivery), delivery.commit) == ("delivered", checkout.git("rev-parse", "HEAD").strip())
    assert checkout.commit_count() == commits + 1


# The rest run the real command, in its own processes.


def register(nido, location, projects, *options, rules=RULES):
    nido("repo", "add", location, "--name", "app", *options)
    nido("import", *(corrected(rule).write(projects.parent / "elsewhere") for rule in rules), "--repo", "app")
    return [proposal["url"] for proposal in nido.json("export", "proposals")]


def git_that_kills_its_caller(nido, folder, moments):
    """Each moment, such as `before push`, kills the server that runs that git command, once and in this order."""
    (folder / "bin").mkdir()
    (folder / "moments").write_text("".join(f"{moment}\n" for moment in moments))
    (folder / "bin" / "git").write_text(f"""#!/bin/sh
read -r when word < "{folder}/moments"
case " $* " in *" ${{word:-none}} "*) ;; *) exec "{shutil.which("git")}" "$@" ;; esac
[ "$when" = after ] && "{shutil.which("git")}" "$@"
tail -n +2 "{folder}/moments" > "{folder}/rest" && mv "{folder}/rest" "{folder}/moments"
kill -9 $PPID
""")
    (folder / "bin" / "git").chmod(0o755)
    nido.env["PATH"] = f"{folder / 'bin'}{os.pathsep}{nido.env['PATH']}"


@pytest.mark.parametrize(("route", "landing"), [("local", "merge"), ("request", "push")])
def test_a_server_killed_around_each_git_step_goes_on_afterwards(nido, checkout, projects, tmp_path, route, landing):
    bare = tmp_path / "remote.git"
    checkout.git("clone", "--quiet", "--bare", ".", bare)
    moments = [f"{when} {word}" for word in ("commit-tree", landing) for when in ("before", "after")]
    with forge_server("gitlab", bare) as forge:
        checkout.git("remote", "add", "origin", forge.clone_url)
        nido.env["NIDO_GIT_TOKENS"] = f"{forge.host}={forge.token}"
        urls = register(nido, checkout.path, projects, "--route", route, "--forge", "gitlab")
        git_that_kills_its_caller(nido, tmp_path, moments)
        reviewer = Reviewer(nido.serve())
        assert [reviewer.approve(url).status_code for url in urls] == [302] * 3

        for _ in moments:
            assert nido.started[-1].wait(timeout=60) == -9
            nido.serve()
        eventually(lambda: all(proposal["commit"] for proposal in nido.json("export", "proposals")))

        folder, branch = (checkout.path, "main") if route == "local" else (bare, forge.requests[0].branch)
        proposals = nido.json("export", "proposals")
        assert sorted(git(folder, "rev-list", branch).split()[:-1]) == sorted(p["commit"] for p in proposals)
        assert sorted(git(folder, "show", f"{branch}:CLAUDE.md").splitlines()[-3:]) == sorted(
            f"- {proposal['text']}" for proposal in proposals
        )
        assert (len(forge.requests), checkout.git("status", "--porcelain")) == (route == "request", "")


def test_the_sweep_finishes_approvals_after_redis_is_flushed_and_the_server_stopped(
    nido, checkout, projects, database_url
):
    with redis_server() as redis_url:
        nido.env |= {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
        urls = register(nido, checkout.path, projects)
        reviewer = Reviewer(nido.serve())
        assert [reviewer.approve(url).status_code for url in urls] == [302] * 3
        nido.stop()
        with redis.from_url(redis_url) as broker:
            assert broker.llen("prompt") >= 3
            broker.flushall()

        nido.start("worker")
        nido.start("beat")
        eventually(lambda: checkout.commit_count() == 4)
        nido.stop()

    assert len(checkout.committed("CLAUDE.md").split("\n- ")) == 4


def test_simultaneous_approvals_into_one_file_give_one_409_and_then_both_rules(nido, checkout, projects):
    urls = register(nido, checkout.path, projects, rules=RULES[:2])
    link, together = nido.serve(), threading.Barrier(2)
    reviewers = [Reviewer(link), Reviewer(link)]

    def approve(reviewer, url):
        digest = reviewer.digest(url)
        together.wait()
        return reviewer.approve(url, digest)

    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(approve, reviewers, urls))

    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [302, 409]
    assert reviewers[0].approve(urls[statuses.index(409)]).status_code == 302
    eventually(lambda: checkout.commit_count() == 3)
    assert len(checkout.committed("CLAUDE.md").split("\n- ")) == 3

"""Random approvals, undos, outside commits, outages and crashes. NIDO_TEST_SEEDS sets how many runs each route gets."""

import os
import random
from contextlib import suppress

import pytest
from django.utils import timezone

from nido.errors import Refusal
from nido.proposals.gate.revisions import preview
from nido.writeback import approvals
from nido.writeback.deliver import deliver_due, refresh_from_remote
from nido.writeback.models import Delivery
from tests.support.deliveries import killed_after

DESTINATIONS = ["CLAUDE.md", "CLAUDE.md", "db/README.md", ".claude/skills/release/SKILL.md"]
STEPS = 40


class World:
    def __init__(self, repo, seed):
        self.repo, self.random = repo, random.Random(seed)
        self.shown = {}  # for each delivery, the files that its reviewer saw
        self.outside = []
        self.lock, self.hook = repo.checkout.path / ".git/index.lock", None

    def act(self):
        actions = [self.approve] * 5 + [self.work] * 3 + [self.crash] * 4 + [self.take_back] * 2
        actions += [self.approve_again, self.commit_outside, self.commit_outside, self.obstruct, self.mend, self.mend]
        self.random.choice(actions + [self.end_request] * 2 * (self.repo.row.route == "request"))()

    def approve(self):
        delivery = self.repo.approve_rule(self.random.choice(DESTINATIONS))
        self.shown[delivery.pk] = delivery.change.files

    def approve_again(self):
        for proposal in self.repo.queue()[:1]:
            if change := preview(proposal).change:
                self.shown[self.repo.approve(proposal, change.digest).pk] = change.files

    def take_back(self):
        if recent := list(Delivery.objects.order_by("-pk")[:3]):
            delivery, reviewer = self.random.choice(recent), self.repo.reviewer
            with suppress(Refusal):
                if self.random.random() < 0.5:
                    approvals.undo(delivery.decision, reviewer)
                else:
                    approvals.cancel(delivery, reviewer)

    def work(self):
        self.repo.follow()
        self.repo.deliver()

    def crash(self):
        Delivery.objects.update(due=timezone.now())
        with killed_after(self.random.randrange(25)), suppress(Refusal):
            deliver_due(self.repo.row)
            refresh_from_remote(self.repo.row)

    def commit_outside(self):
        if not self.lock.exists():
            path, line = self.random.choice(["CLAUDE.md", "db/schema.sql"]), f"Outside {len(self.outside)}."
            self.repo.commit_outside({path: f"{line}\n\n{self.repo.target('show', f'main:{path}')}\n"})
            self.outside.append((path, line))

    def obstruct(self):
        forge, kind = self.repo.forge, self.random.randrange(4)
        if forge is None:
            self.lock.touch()
        elif kind == 0:
            forge.git_down = True
        elif kind == 1:
            forge.lose_push_answer()
        elif kind == 2:
            self.hook = self.repo.refuse_pushes()
        else:
            forge.fail(self.random.choice([401, 422, 429, 500]), after=self.random.random() < 0.5)

    def mend(self):
        for path in filter(None, [self.lock, self.hook]):
            path.unlink(missing_ok=True)
        if self.repo.forge:
            self.repo.forge.git_down = False
        for delivery in Delivery.objects.filter(state="failed"):
            approvals.retry(delivery, self.repo.reviewer)

    def end_request(self):
        for request in [request for request in self.repo.forge.requests if request.state == "open"]:
            if how := self.random.choice(["squash", "squash", "merge", "rebase", None]):
                with suppress(AssertionError):  # it conflicts
                    self.repo.forge.merge(request.number, how, delete_branch=self.random.random() < 0.5)
            self.repo.forge.close(request.number)

    def check(self):
        """Holds whenever a worker has had its turn."""
        repo = self.repo
        for delivery in Delivery.objects.all():
            main, rule = self.shown[delivery.pk][0], delivery.revision.rule
            commits = repo.commits_of(delivery)
            assert len(commits) <= 1
            if delivery.state in ("undone", "returned"):
                assert commits == []
                assert delivery.events.last().text.startswith(("Undone", "Back for review"))
            elif delivery.state in ("waiting", "failed"):
                assert delivery.detail
            elif delivery.state == "delivered":
                assert repo.target("merge-base", "main", delivery.commit) == delivery.commit
                assert repo.target("show", f"main:{main.path}").count(rule) == 1
            else:
                assert delivery.state == "committed", [event.text for event in delivery.events.all()]
            if delivery.state == "committed" or (delivery.state == "delivered" and not delivery.side_branch):
                changed = repo.target("show", "--format=", "--name-only", delivery.commit).split()
                assert sorted(changed) == sorted(file.path for file in self.shown[delivery.pk])
                for file in self.shown[delivery.pk]:
                    assert repo.row.git.run("show", f"{delivery.commit}:{file.path}") == file.after
        assert all(line in repo.target("show", f"main:{path}") for path, line in self.outside)
        assert repo.checkout.git("status", "--porcelain") == ""


@pytest.mark.parametrize("seed", range(int(os.environ.get("NIDO_TEST_SEEDS", 2))))
@pytest.mark.slow
def test_every_approval_ends_as_one_commit_or_visibly_undone_or_waiting_with_a_reason(any_route, seed):
    world, repo = World(any_route, seed), any_route
    world.approve()
    for _ in range(STEPS):
        world.act()
    world.work()
    world.check()

    for _ in range(8):  # once nothing is in the way, nothing stays waiting
        if Delivery.objects.exclude(state__in=["delivered", "undone", "returned"]).exists():
            world.mend()
            world.work()
            if repo.row.route == "request":
                world.end_request()
    world.mend()
    world.work()
    world.check()
    assert set(Delivery.objects.values_list("state", flat=True)) <= {"delivered", "undone", "returned"}
    assert repo.branches() == ["main"]
    everything = repo.target("grep", "-h", "", "main")
    assert not [proposal.rule for proposal in repo.queue() if proposal.rule in everything]

"""One attempt at one delivery: look for its commit, else plan, build and land one. Safe to kill at any line."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import DatabaseError
from django.utils import timezone

from nido.errors import Refusal
from nido.failures.verdict import Verdict
from nido.proposals.editing.workspace import Moved, Workspace
from nido.proposals.remedies import Remedy
from nido.repos.leases import Busy
from nido.repos.policy import ForbiddenPath
from nido.repos.tree import Tree
from nido.writeback import completion
from nido.writeback.commits import build_commit
from nido.writeback.models import UNFINISHED, Cause, Delivery, Step
from nido.writeback.retry_policy import MAX_ATTEMPTS, MAX_OUTAGES, Obstacle, Trouble, classify, pause_before_retry
from nido.writeback.routes.base import Landing, Route

logger = logging.getLogger(__name__)


class _Stopped(Exception):
    """A person undid the delivery meanwhile."""


class Attempt:
    def __init__(self, delivery: Delivery, route: Route, keep_alive: Callable[[], None]) -> None:
        self.delivery, self.route, self.keep_alive = delivery, route, keep_alive
        self.step = Step.PLAN

    def run(self) -> None:
        try:
            try:
                self._advance()
            except (Moved, ForbiddenPath) as refusal:
                completion.returned(self.delivery, str(refusal))
            except Obstacle as obstacle:
                self._wait(str(obstacle), self.route.poll_interval, cause="", signature="")
            except Refusal as error:
                self._fail(classify(error, is_remote=self.route.is_remote))
            except (_Stopped, Busy, DatabaseError):
                raise
            except Exception as error:  # a fault of Nido's own must not loop unseen, or hold up the others
                logger.exception("Delivery %s failed.", self.delivery.pk)
                self._fail(Trouble(Cause.TRANSIENT, f"Nido met an error ({type(error).__name__}); its log has more."))
        except _Stopped:
            pass
        self.delivery.refresh_from_db()

    def _advance(self) -> None:
        delivery, route = self.delivery, self.route
        landing = self._look()
        if landing and not landing.is_live and delivery.cancelled_by:
            self.step = Step.COMPENSATE
            route.withdraw(delivery)
            landing = self._look()  # it may have been merged just before
        if not landing:
            self._forget_commit()
            if delivery.cancelled_by:
                completion.undone(delivery, delivery.cancelled_by)
                return
            landing = self._write()
        if landing.is_live:
            completion.live(delivery, landing.commit)
        else:
            self.step = Step.REQUEST
            self._save(commit=landing.commit)
            route.announce(delivery)
            completion.committed(delivery)

    def _look(self) -> Landing | None:
        self.route.refresh()
        self.keep_alive()
        self.delivery.refresh_from_db()
        if self.delivery.state not in UNFINISHED:
            raise _Stopped
        return self.route.find(self.delivery)

    def _write(self) -> Landing:
        delivery, route, pattern = self.delivery, self.route, self.delivery.decision.proposal.pattern
        if delivery.revision.remedy == Remedy.NOTE and pattern and pattern.survivor.verdict == Verdict.PROCESS:
            raise Moved("The behaviour recurred before the note was committed, so it needs a mechanism now.")
        route.check_ready(delivery)
        tree = Tree.for_writing(delivery.repository)
        files = Workspace(tree).apply(delivery.change)

        self.step = Step.BUILD
        commit = build_commit(tree, files, delivery)
        base = delivery.base or Tree.at_tip(delivery.repository).commit or ""
        # From here on only a worker can tell whether it landed, so Undo gives way to Cancel.
        self._save(state=Delivery.State.WRITING, detail="", commit=commit, base=base, side_branch=route.side_branch())
        parent = f"on {tree.commit[:7]}" if tree.commit else "as the first commit"
        delivery.record(Step.BUILD, f"Built {commit[:7]} {parent}, and checked that it holds the approved bytes.")

        self.step = route.landing_step
        return route.land(delivery, tree.commit)

    def _forget_commit(self) -> None:
        """Its commit is known not to have landed."""
        if self.delivery.commit:
            self.route.compensate(self.delivery)
            self._save(commit="")

    def _fail(self, trouble: Trouble) -> None:
        delivery = self.delivery
        never_began = self.step is Step.PLAN and trouble.cause is Cause.OUTAGE and not delivery.commit
        counter, budget = ("outages", MAX_OUTAGES) if never_began else ("attempts", MAX_ATTEMPTS)
        failures = getattr(delivery, counter) + 1
        pause = pause_before_retry(trouble, failures, budget)
        delivery.record(self.step, trouble.message, went_well=False)
        self._save(**{counter: failures}, cause=trouble.cause, signature=trouble.signature)
        try:
            if trouble.cause is not Cause.LEFTOVER and self._has_landed_after_all(trouble, is_final=pause is None):
                return
        except Refusal as error:
            second = classify(error, is_remote=self.route.is_remote)
            if second.cause is Cause.LEFTOVER:
                delivery.record(Step.COMPENSATE, second.message, went_well=False)
                trouble, pause = second, None
                self._save(cause=second.cause, signature=second.signature)
        if pause is not None:
            self._wait(f"{trouble.message} Nido will try again.", pause, is_recorded=True)
        else:
            left = "" if trouble.cause is Cause.LEFTOVER else self.route.state_in_words(delivery)
            left = "Retry, or Cancel again to leave it as it is." if delivery.cancelled_by_id else left
            self._save(state=Delivery.State.FAILED, detail=f"{trouble.message} {left}".strip())

    def _has_landed_after_all(self, trouble: Trouble, *, is_final: bool) -> bool:
        """An error does not say what happened: a push can succeed and its answer be lost. So look, then compensate."""
        delivery, route = self.delivery, self.route
        if not delivery.commit:
            return False
        if self.step is Step.PUSH and trouble.cause in (Cause.RACE, Cause.REFUSED, Cause.CREDENTIALS):
            self._forget_commit()  # the remote has answered, and said no
            return False
        route.fetch()
        landing = route.find(delivery)
        if landing and landing.is_live:
            completion.live(delivery, landing.commit)
            return True
        if landing and is_final and not route.is_announced(delivery):
            route.withdraw(delivery)
            self._forget_commit()
        elif not landing and not route.is_remote:  # a remote may still be at work on a push that timed out
            self._forget_commit()
        return False

    def _wait(self, reason: str, pause: timedelta, *, is_recorded: bool = False, **fields: Any) -> None:
        self._save(state=Delivery.State.WAITING, detail=reason, due=timezone.now() + pause, **fields)
        if not is_recorded:
            self.delivery.record(self.step, f"Waiting: {reason}", went_well=False)

    def _save(self, **fields: Any) -> None:
        self.keep_alive()
        if not Delivery.objects.filter(pk=self.delivery.pk, state__in=UNFINISHED).update(**fields):
            raise _Stopped
        for name, value in fields.items():
            setattr(self.delivery, name, value)

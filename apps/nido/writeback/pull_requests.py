"""The life of a repository's pull or merge requests: opened, described, followed to their end, and tidied away."""

import hashlib
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.db import transaction

from nido.errors import Refusal
from nido.repos import clones, forges
from nido.repos.credentials import credential_url, forge_token
from nido.repos.models import Repository
from nido.writeback import completion
from nido.writeback.merges import settle_commits
from nido.writeback.messages import TRAILER, request_body, request_title
from nido.writeback.models import NOT_LIVE, Cause, Delivery, SideBranch
from nido.writeback.retry_policy import DeliveryError

State = SideBranch.State


class Requests:
    def __init__(self, repository: Repository) -> None:
        self.repository, self.noun = repository, repository.request_noun
        self._sides = SideBranch.objects.filter(repository=repository)

    @cached_property
    def _forge(self) -> forges.Forge:
        repository = self.repository
        location, token = forges.locate(repository.url, repository.forge), forge_token(repository.git, repository.url)
        if not token:
            raise DeliveryError(
                Cause.CREDENTIALS,
                f"Nido has no token for {credential_url(repository.url)}: set NIDO_GIT_TOKENS, or store one in git.",
            )
        return forges.connect(location.kind, repository.forge_url or location.api_url, location.project, token)

    def check_token(self) -> None:
        assert self._forge

    def current(self) -> SideBranch | None:
        return self._sides.filter(state=State.OPEN).first()

    def open(self, side: SideBranch) -> None:
        title, body, digest = self._description(side)
        request = self._forge.open(side.name, self.repository.branch, title, body)
        _update(side, number=request.number, url=request.url, described=digest)

    def describe(self, side: SideBranch) -> None:
        title, body, digest = self._description(side)
        if side.number and side.described != digest:
            self._forge.describe(side.number, title, body)
            _update(side, described=digest)

    def follow(self) -> None:
        side = self.current()
        try:
            try:
                # The forge is asked first, so that a merge that it reports is in the fetch.
                request = self._ask(side) if side else None
            finally:
                clones.update_clone(self.repository)
                settle_commits(self.repository)  # git alone can tell that much while the forge is away
            if side:
                self._advance(side, request)
        except Refusal as error:
            self._sides.filter(state=State.OPEN).update(trouble=str(error))
            raise
        self._sides.exclude(trouble="").update(trouble="")
        for ended in self._sides.filter(tidied=False).exclude(state=State.OPEN):
            try:
                self._tidy(ended)
            except Refusal:
                # A request that Nido has given up must not stay open beside the next. Others are only litter.
                if ended.state == State.WITHDRAWN:
                    raise

    def withdraw(self, side: SideBranch) -> str:
        """A commit cannot be taken off a branch without force, so the whole request goes, and the others are redone."""
        with transaction.atomic():
            _update(side, state=State.WITHDRAWN)
            for other in side.deliveries.filter(state=Delivery.State.COMMITTED).order_by("pk"):
                completion.requeued(
                    other, f"Its {self.noun} was withdrawn for another change's sake; it gets a new one."
                )
        return self._tidy(side)

    def _ask(self, side: SideBranch) -> forges.PullRequest | None:
        if side.number:
            return self._get(side, side.number)
        was_pushed = side.deliveries.exclude(commit="").exists()  # and so a request may exist, its answer lost
        return self._forge.find(side.name, self.repository.branch) if was_pushed else None

    def _get(self, side: SideBranch, number: int) -> forges.PullRequest:
        try:
            return self._forge.get(number)
        except forges.ForgeError as error:
            if (error.status, error.cause) != (404, Cause.REFUSED):
                raise
            return forges.PullRequest(number, side.url, "closed", side.head, "")  # someone has deleted it

    def _advance(self, side: SideBranch, request: forges.PullRequest | None) -> None:
        has_branch = clones.remote_tip(self.repository, side.name) is not None
        if request is None:
            if not has_branch and not side.deliveries.exclude(commit="").exists():
                side.delete()  # nothing ever reached it, and the next one starts from today's target
            return
        if request.state == "open" and not has_branch:
            request = self._get(side, request.number)  # it was merged or closed a moment ago
        _update(side, number=request.number, url=request.url, head=request.head, merge_commit=request.merge_commit)
        pending = side.deliveries.filter(state__in=NOT_LIVE).exists()
        if request.state == "open" and has_branch and pending:
            with suppress(Refusal):
                self.describe(side)
        elif request.state == "open":  # its changes reached the target some other way, or its branch is gone
            _update(side, state=State.CLOSED)
        else:
            _update(side, state=request.state)
        settle_commits(self.repository)

    def _tidy(self, side: SideBranch) -> str:
        """In reverse: the request is closed, and then its branch deleted."""
        repository, done = self.repository, []
        tip = clones.remote_tip(repository, side.name)
        left = [f"close {self.noun} {side.number}"] if side.number else []
        try:
            if self._close(side):
                done.append(f"Closed {self.noun} {side.number}.")
            left = []
            if tip and self._holds_only_our_commits(side, tip):
                clones.delete_branch(repository, side.name, tip)
                done.append(f"Deleted the branch {side.name}.")
            elif tip:
                done.append(f"Kept the branch {side.name}, since others have pushed to it.")
        except Refusal as error:
            left += [f"run `git push origin --delete {side.name}`"] if tip else []
            raise DeliveryError(
                Cause.LEFTOVER,
                f"Nido could not take back the branch {side.name}. {error} Nothing of it is on {repository.branch}. "
                f"Retry, or first mend it by hand: {', and '.join(left)}.",
            ) from None
        _update(side, tidied=True)
        return " ".join(done) or "There was nothing to take back."

    def _close(self, side: SideBranch) -> bool:
        if side.number is None:
            # Opening it may have worked unseen. If the forge will not say, deleting the branch closes it too.
            with suppress(Refusal):
                if request := self._forge.find(side.name, self.repository.branch):
                    _update(side, number=request.number, url=request.url)
        if side.number is None or side.state == State.MERGED or self._get(side, side.number).state != "open":
            return False
        self._forge.close(side.number)
        return True

    def _holds_only_our_commits(self, side: SideBranch, tip: str) -> bool:
        since = side.head if side.state == State.MERGED else side.base
        return not self.repository.git.commits(tip, "--invert-grep", f"--grep=^{TRAILER}: ", since=since)

    def _description(self, side: SideBranch) -> tuple[str, str, str]:
        carried = list(side.deliveries.exclude(commit="").order_by("pk"))
        digest = hashlib.sha256(" ".join(delivery.commit for delivery in carried).encode()).hexdigest()
        return request_title(carried), request_body(carried), digest


def _update(side: SideBranch, **fields: Any) -> None:
    SideBranch.objects.filter(pk=side.pk).update(**fields)
    side.refresh_from_db()

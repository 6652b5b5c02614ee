"""The request route: commits on a side branch, under one pull or merge request."""

import secrets

from django.utils import timezone

from nido.errors import Refusal
from nido.repos import clones
from nido.repos.models import SIDE_REF, Repository
from nido.writeback.commit_search import find_commit_by_content, find_commit_by_trailer
from nido.writeback.models import Delivery, SideBranch, Step
from nido.writeback.pull_requests import PullRequests
from nido.writeback.routes.base import Landing
from nido.writeback.routes.push import PushRoute


class RequestRoute(PushRoute):
    def __init__(self, repository: Repository) -> None:
        super().__init__(repository)
        self.requests = PullRequests(repository)

    def refresh(self) -> None:
        try:
            self.requests.follow()
        finally:
            self._update_side_ref()

    def fetch(self) -> None:
        super().fetch()
        self._update_side_ref()

    def check_ready(self, delivery: Delivery) -> None:
        super().check_ready(delivery)
        self.requests.check_token()

    def find(self, delivery: Delivery) -> Landing | None:
        if commit := find_commit_by_content(delivery, self.git.tip(self.branch)):
            return Landing(commit)
        side = delivery.side_branch
        is_open = side is not None and side == self.requests.current()
        commit = find_commit_by_trailer(delivery, self.git.ref(SIDE_REF)) if is_open else None
        return Landing(commit, is_live=False) if commit else None

    def side_branch(self) -> SideBranch:
        return self.requests.current() or SideBranch.objects.create(
            repository=self.repository,
            name=f"nido/rules-{timezone.now():%Y%m%d}-{secrets.token_hex(2)}",
            base=self.git.tip(self.branch) or "",
        )

    def land(self, delivery: Delivery, parent: str | None) -> Landing:
        assert delivery.side_branch, "saved with the commit"
        self._push(delivery, delivery.side_branch.name)
        return Landing(delivery.commit, is_live=False)

    def open_or_update_request(self, delivery: Delivery) -> None:
        super().check_ready(delivery)  # the target branch may have been deleted since the push
        side = self.side_branch()
        noun, is_new = self.repository.request_noun, side.number is None
        if is_new:
            self.requests.open(side)
        else:
            try:
                self.requests.describe(side)
            except Refusal as error:  # the commit is in the request all the same, and the next refresh tries again
                delivery.record(Step.REQUEST, f"The description could not be updated yet. {error}", went_well=False)
        delivery.record(Step.REQUEST, f"{'Opened' if is_new else 'Added to'} {noun} {side.number}.")

    def has_open_request(self, delivery: Delivery) -> bool:
        side = self.requests.current()
        return side is not None and side.number is not None

    def withdraw(self, delivery: Delivery) -> None:
        try:
            delivery.record(Step.COMPENSATE, self.requests.withdraw(self.side_branch()))
        finally:
            self._update_side_ref()

    def describe_state(self, delivery: Delivery) -> str:
        side = delivery.side_branch
        if (
            side
            and delivery.commit
            and self.git.contains(clones.remote_tip(self.repository, side.name), delivery.commit)
        ):
            return f"Its commit is on the branch {side.name}. Retry continues from there, and Cancel removes it."
        return super().describe_state(delivery)

    def _update_side_ref(self) -> None:
        """Point SIDE_REF at the open side branch, or delete it, so that diffs are built where their commits will go."""
        side = self.requests.current()
        tip = clones.remote_tip(self.repository, side.name) if side else None
        if tip != self.git.ref(SIDE_REF):
            self.git.run("update-ref", *([SIDE_REF, tip] if tip else ["-d", SIDE_REF]))

"""The push route: a fast-forward of the remote's branch. The clone only follows it, so nothing needs undoing."""

from datetime import timedelta

from nido.repos import clones
from nido.repos.git import GitError
from nido.writeback.models import Cause, Delivery, Step
from nido.writeback.retry_policy import DeliveryError
from nido.writeback.routes.base import BaseRoute, Landing


class PushRoute(BaseRoute):
    is_remote, landing_step = True, Step.PUSH
    poll_interval = timedelta(minutes=1)

    def fetch(self) -> None:
        clones.update_clone(self.repository)

    def check_ready(self, delivery: Delivery) -> None:
        if not clones.remote_tip(self.repository, self.branch):
            raise self.missing_branch_error()

    def land(self, delivery: Delivery, parent: str | None) -> Landing:
        self._push(delivery, self.branch)
        return Landing(delivery.commit)

    def _push(self, delivery: Delivery, branch: str) -> None:
        clones.push(self.repository, delivery.commit, branch)
        try:
            self.fetch()
        except GitError as error:  # the push succeeded, so this must not be classified as a refusal
            raise DeliveryError(Cause.OUTAGE, f"The push went through, but could not be checked: {error}") from None
        if not self.git.contains(clones.remote_tip(self.repository, branch), delivery.commit):
            raise DeliveryError(
                Cause.TRANSIENT, f"The remote took the push, but its {branch} does not show the commit."
            )
        delivery.record(Step.PUSH, f"Pushed {delivery.commit[:7]} to {branch}, and checked that the remote has it.")

"""A push to the remote's branch. It is never forced, and the clone's branch only follows, so nothing needs undoing."""

from nido.repos import clones
from nido.repos.git import GitError
from nido.writeback.models import Cause, Delivery, Step
from nido.writeback.retry_policy import Failure
from nido.writeback.routes.base import Landing, Route


class PushRoute(Route):
    is_remote, landing_step = True, Step.PUSH

    def fetch(self) -> None:
        clones.catch_up(self.repository)

    def check_ready(self, delivery: Delivery) -> None:
        if self.git.tip(self.branch) and not clones.remote_tip(self.repository, self.branch):
            raise Failure(Cause.REFUSED, f"The remote no longer has a branch {self.branch}.")

    def land(self, delivery: Delivery, parent: str | None) -> Landing:
        self._push(delivery, self.branch)
        return Landing(delivery.commit)

    def _push(self, delivery: Delivery, branch: str) -> None:
        clones.push(self.repository, delivery.commit, branch)
        try:
            self.fetch()
        except GitError as error:  # whatever it says, it is no refusal of the push
            raise Failure(Cause.OUTAGE, f"The push went through, but could not be checked: {error}") from None
        if not self.git.contains(clones.remote_tip(self.repository, branch), delivery.commit):
            raise Failure(Cause.TRANSIENT, f"The remote took the push, but its {branch} does not show the commit.")
        delivery.record(Step.PUSH, f"Pushed {delivery.commit[:7]} to {branch}, and checked that the remote has it.")

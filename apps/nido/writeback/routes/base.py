"""What the saga asks of a route."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import timedelta

from nido.repos.models import Repository
from nido.writeback.commit_search import by_trailer
from nido.writeback.models import Delivery, SideBranch, Step
from nido.writeback.retry_policy import Obstacle


@dataclass(frozen=True)
class Landing:
    commit: str
    is_live: bool = True


class Route(ABC):
    is_remote: bool
    landing_step: Step
    poll_interval: timedelta  # how often a waiting delivery checks whether it can continue

    def __init__(self, repository: Repository) -> None:
        self.repository, self.git, self.branch = repository, repository.git, repository.branch

    @abstractmethod
    def check_ready(self, delivery: Delivery) -> None:
        """Raise the reason, if no commit can land just now."""

    @abstractmethod
    def land(self, delivery: Delivery, parent: str | None) -> Landing:
        """Put the delivery's commit on its branch, unless that has moved from `parent`, and check that it is there."""

    def missing_branch(self) -> Obstacle:
        return Obstacle(
            f"{self.repository.url or self.repository.path} has no branch {self.branch}, and Nido does not create it. "
            "This continues once the branch exists. To use another branch, undo or cancel this approval "
            "and run `nido repo add` with --branch."
        )

    def find(self, delivery: Delivery) -> Landing | None:
        commit = by_trailer(delivery, self.git.tip(self.branch))
        return Landing(commit) if commit else None

    def state_in_words(self, delivery: Delivery) -> str:
        if delivery.commit:
            return f"Whether {delivery.commit[:7]} has landed is not known; Retry and Cancel both look for it first."
        return "Nothing has been written. Retry once that is mended."

    def refresh(self) -> None:
        """Learn all that has happened elsewhere."""
        self.fetch()

    def fetch(self) -> None:
        """Learn what has happened to the branches."""
        return

    def compensate(self, delivery: Delivery) -> None:
        """Remove the traces of a commit that did not land."""
        return

    # Only a commit on a side branch can have landed without being live.

    def side_branch(self) -> SideBranch | None:
        return None

    def announce(self, delivery: Delivery) -> None:
        return

    def is_announced(self, delivery: Delivery) -> bool:
        return True

    def withdraw(self, delivery: Delivery) -> None:
        return

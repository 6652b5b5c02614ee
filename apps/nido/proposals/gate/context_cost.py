"""When the agent loads a destination, and how much more it then has to read."""

from dataclasses import dataclass

from nido.formats.encoding import decode
from nido.formats.rulefiles import Size, size_of
from nido.proposals.change import Change
from nido.proposals.destinations.base import Destination


@dataclass(frozen=True)
class ContextCost:
    before: Size
    after: Size
    budget: int

    @property
    def is_over(self) -> bool:
        return self.after.lines > self.budget


def cost_of(destination: Destination, change: Change | None) -> ContextCost | None:
    """Return the file's size before and after the change, if the agent reads the file."""
    if change is None or destination.line_budget is None:
        return None
    before, after = (size_of(decode(data or b"")) for data in (change.files[0].before, change.files[0].after))
    return ContextCost(before, after, destination.line_budget)


def when_loaded(destination: Destination, change: Change | None) -> str:
    return destination.when_loaded(decode(change.files[0].after or b"") if change else None)

"""A pattern's status, derived from dated events."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Status(StrEnum):
    OPEN = "open"
    PATCHED = "patched"
    STRUCTURED = "structured"
    DISMISSED = "dismissed"  # a person's word, which no event changes


@dataclass(frozen=True, order=True)
class StatusChange:
    time: datetime
    status: Status


@dataclass(frozen=True, order=True)
class Happening:
    """An occurrence, and when its conversation began: one that began before a fix never loaded it."""

    time: datetime
    began: datetime


def history(fixes: Sequence[StatusChange], occurrences: Sequence[Happening]) -> list[StatusChange]:
    """Every change of status, oldest first. Before the first, the pattern is open."""
    changes: list[StatusChange] = []
    events: list[StatusChange | Happening] = [*sorted(fixes), *occurrences]
    for event in sorted(events, key=lambda event: event.time):
        current = changes[-1] if changes else None
        if isinstance(event, Happening):
            if current and current.status is not Status.OPEN and event.began > current.time:
                changes.append(StatusChange(event.time, Status.OPEN))
        elif not (current and current.status is Status.STRUCTURED):  # a later note takes no mechanism away
            changes.append(event)
    return changes


def status_at(changes: Sequence[StatusChange], time: datetime) -> Status:
    return next((change.status for change in reversed(changes) if change.time < time), Status.OPEN)

"""Classing a failure, and deciding what follows from it."""

import re
from dataclasses import dataclass
from datetime import timedelta

from nido.errors import Refusal
from nido.repos.forges import ForgeError
from nido.writeback.models import Cause

MAX_ATTEMPTS = 3
MAX_OUTAGES = 12  # about an hour and a half
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 10, 600, 3600

# The first that matches. Git runs in the C locale, so its words are stable.
_GIT_WORDS = [
    (Cause.RACE, r"\(non-fast-forward\)|\(fetch first\)|\(stale info\)|but expected|possible to fast-forward"),
    (Cause.TRANSIENT, r"cannot lock ref|failed to (lock|update ref)|\.lock': File exists"),
    (Cause.REFUSED, r"\[remote rejected\]|would be overwritten"),
    (
        Cause.CREDENTIALS,
        r"Authentication failed|could not read (Username|Password)|Permission denied \(|Permission to .* denied"
        r"|returned error: 40[13]|Host key verification failed|[Rr]epository (\S+ )?not found",
    ),
]


class Obstacle(Refusal):
    """A reason to wait that is not a failure, such as a rebase in the checkout. The delivery continues once it ends."""


class Failure(Refusal):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Trouble:
    cause: Cause
    message: str
    retry_after: float = 0

    @property
    def signature(self) -> str:
        return re.sub(r"[0-9a-f]{7,}|\d+", "", self.message)


def classify(error: Refusal, *, is_remote: bool) -> Trouble:
    message = str(error)
    if isinstance(error, ForgeError):
        return Trouble(Cause(error.cause), message, error.retry_after or 0)
    if isinstance(error, Failure):
        return Trouble(error.cause, message)
    unknown = Cause.OUTAGE if is_remote else Cause.TRANSIENT
    return Trouble(next((cause for cause, words in _GIT_WORDS if re.search(words, message)), unknown), message)


def pause_before_retry(trouble: Trouble, failures: int, budget: int) -> timedelta | None:
    """None when it is a person's turn: the budget is spent, or the same try would fail in the same way."""
    if failures >= budget or trouble.cause in (Cause.CREDENTIALS, Cause.REFUSED, Cause.LEFTOVER):
        return None
    if trouble.cause is Cause.RACE:
        return timedelta(0)
    backoff = min(_FIRST_PAUSE * 3 ** (failures - 1), _LONGEST_PAUSE)
    return timedelta(seconds=max(backoff, min(trouble.retry_after, _LONGEST_ASKED_PAUSE)))

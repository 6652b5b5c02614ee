"""How long to wait before asking a server again."""

import random
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

RETRIES = 4
FIRST_WAIT = 2.0
LONGEST_WAIT = 120.0


def seconds_to_wait(retries_so_far: int, headers: Mapping[str, str]) -> float | None:
    """None means give up for now: to ask sooner than the server allows would only fail again."""
    if retries_so_far >= RETRIES or headers.get("x-should-retry") == "false":
        return None
    requested = _requested(headers)
    if requested > 0:
        return requested if requested <= LONGEST_WAIT else None
    return FIRST_WAIT * 2.0**retries_so_far * random.uniform(0.75, 1)


def _requested(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, TypeError):
        return (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds()
    return 0

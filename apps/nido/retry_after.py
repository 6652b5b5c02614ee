"""Parsing the HTTP `Retry-After` header."""

import re
import time
from email.utils import mktime_tz, parsedate_tz


def parse_retry_after(value: str, maximum: float) -> float | None:
    """Return the seconds to wait, at most `maximum`, or None if the value is neither a number nor an HTTP date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return min(float(value), maximum)
    try:
        date = parsedate_tz(value)
        return min(max(mktime_tz(date) - time.time(), 0), maximum) if date else None
    except (ValueError, OverflowError):
        return None

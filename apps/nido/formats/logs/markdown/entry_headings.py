"""Recognising the line that opens an entry: one with an id, or one that starts with a day."""

import re

from nido.formats.logs.markdown.days import find_days
from nido.formats.logs.vocabulary import ID_PREFIXES, to_half_width

TEMPLATE_DAY = re.compile(r"YYYY[-/年]?MM|ISO[- ]?8601", re.IGNORECASE)
_ID = re.compile(
    r"[\W_]{0,8}?(?P<id>(?P<prefix>[A-Za-z]{2,10})-(?P<rest>[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*))", re.ASCII
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?"
_BEFORE_DAY = re.compile(rf"[\W_]*(?:{_WEEKDAY}\W+)?", re.IGNORECASE)
_ZONE = r"(?:Z|UTC|GMT|[A-Z]{1,2}[SD]T|CET|HKT|SGT|[AP]M)\b"
_OFFSET = r" ?(?:[+-][01]\d:[0-5]\d|\+[01]\d[0-5]\d|\([+-][01]\d:?[0-5]\d\))(?!\d)"
_AFTER_DAY = re.compile(
    rf"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[+-]\d\d:?\d\d)?|{_OFFSET})?(?: ?\(?{_ZONE}(?:[+-][\d:]+)?\)?)*"
    rf"(?: ?\((?i:{_WEEKDAY}|[月火水木金土日]|[a-z]+/[a-z_]+)\))?"
)
_JOINER = re.compile(r"[\]】)*_`]*[\s:|,·–—―-]*")
_LONGEST_OPENING = 120


def split_id(heading: str) -> tuple[str, str] | None:
    """Split a heading into its entry id and the rest, or return None if it has no id."""
    half_width = to_half_width(heading[:_LONGEST_OPENING])
    match = _ID.match(half_width)
    if not match or half_width[: match.start("id")].lstrip("[【").isalpha() or TEMPLATE_DAY.search(match["id"]):
        return None
    is_known = match["prefix"].isupper() and match["prefix"].lower() in ID_PREFIXES
    if not re.match(r"\d" if is_known else r"20\d{6}-\w", match["rest"]):
        return None
    return match["id"], _original_text_after(heading, half_width, match.end())


def split_day(text: str) -> tuple[str, str] | None:
    """Split text into the day that it starts with and what follows the day and time, or return None."""
    half_width = to_half_width(text[:_LONGEST_OPENING])
    days = find_days(half_width)
    if not days or not _BEFORE_DAY.fullmatch(half_width, 0, days[0].start):
        return None
    time = _AFTER_DAY.match(half_width, days[0].end)
    return half_width[days[0].start : days[0].end], _original_text_after(
        text, half_width, time.end() if time else days[0].end
    )


def _original_text_after(text: str, half_width: str, position: int) -> str:
    """Return the text after a position in its half-width form, which can have another length."""
    joiner = _JOINER.match(half_width, position)
    remaining = joiner.end() if joiner else position
    for index, character in enumerate(text):
        if remaining <= 0:
            return text[index:].strip()
        remaining -= len(to_half_width(character))
    return ""

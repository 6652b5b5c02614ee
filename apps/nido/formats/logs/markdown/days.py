"""Reading days in their usual spellings, without guessing at an ambiguous one."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from nido.formats.logs.vocabulary import MONTHS, to_half_width

DateOrder = Literal["day first", "month first", ""]

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + "|sept"
_YEAR = r"(?:19|2\d)\d\d"
_SPELLINGS = [
    rf"(?P<year>{_YEAR}) ?[-/.年년‐–−] ?(?P<month>\d\d?) ?[-/.月월‐–−] ?(?P<day>\d\d?)(?: ?[日일])?",
    rf"(?P<year>{_YEAR})(?P<month>[01]\d)(?P<day>[0-3]\d)",
    r"令和 ?(?P<reiwa>\d\d?)年 ?(?P<month>\d\d?)月 ?(?P<day>\d\d?)日",
    rf"(?P<year>{_YEAR})[ -](?P<month>{_MONTH})[ -](?P<day>\d\d?)",
    rf"(?P<month>{_MONTH})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:[\d:]{{8}} (?:[a-z]{{3,4}} )?)?(?P<year>{_YEAR})",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?(?: of)?[ -]?(?P<month>{_MONTH})\.?,?[ -]?(?P<year>{_YEAR}|(?<=-)\d\d)",
    rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>{_YEAR})",  # with dots, the day is first everywhere
    rf"(?P<one>\d\d?)[-/](?P<other>\d\d?)[-/](?P<year>{_YEAR}|\d\d)",
]
_PATTERNS = [re.compile(rf"(?<!\d){spelling}(?!\d)", re.IGNORECASE | re.ASCII) for spelling in _SPELLINGS]
_DIGIT = re.compile(r"\d")
_YEAR_LAST = re.compile(rf"(?<![\d/-])(\d\d?)[-/](\d\d?)[-/]{_YEAR}(?!\d)")


@dataclass(frozen=True)
class WrittenDay:
    start: int  # in the half-width text
    end: int
    readings: tuple[date, ...]  # none for 30 February, two for 03/04/2026

    @property
    def day(self) -> date | None:
        return self.readings[0] if len(self.readings) == 1 else None


def find_days(text: str, order: DateOrder = "") -> list[WrittenDay]:
    half_width = to_half_width(text)
    if not _DIGIT.search(half_width):
        return []
    matches = sorted((match for pattern in _PATTERNS for match in pattern.finditer(half_width)), key=re.Match.start)
    days: list[WrittenDay] = []
    for match in matches:
        if not days or match.start() >= days[-1].end:
            days.append(WrittenDay(match.start(), match.end(), _possible_dates(match.groupdict(), order)))
    return days


def detect_date_order(text: str) -> DateOrder:
    """Return the order of day and month that the text's dates show.

    One 25/03/2026 settles 03/04/2026, unless there is also a 03/25/2026.
    """
    pairs = [(int(one), int(other)) for one, other in _YEAR_LAST.findall(text)]
    day_first = any(other <= 12 < one for one, other in pairs)
    month_first = any(one <= 12 < other for one, other in pairs)
    if day_first == month_first:
        return ""
    return "day first" if day_first else "month first"


def _possible_dates(parts: dict[str, str], order: DateOrder) -> tuple[date, ...]:
    year = 2018 + int(parts["reiwa"]) if "reiwa" in parts else int(parts["year"])
    full_year = year + 2000 if year < 100 else year
    if "month" in parts:
        candidates = [(full_year, _month_number(parts["month"]), int(parts["day"]))]
    else:
        one, other = int(parts["one"]), int(parts["other"])
        by_order = {"day first": (full_year, other, one), "month first": (full_year, one, other)}
        candidates = [by_order[order]] if order else list(by_order.values())
        if year < 100:
            candidates.append((2000 + one, other, year))
    return tuple(sorted({day for candidate in candidates if (day := _date_or_none(*candidate))}))


def _month_number(month: str) -> int:
    return int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3].lower()) + 1


def _date_or_none(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None

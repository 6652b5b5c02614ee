"""Turning the values of fields into days, counts and words, and noting those that cannot be read."""

import re
from dataclasses import dataclass, field
from datetime import date

from nido.formats.logs.markdown.days import DateOrder, WrittenDay, detect_date_order, find_days
from nido.formats.logs.markdown.fields import LogField
from nido.formats.logs.vocabulary import EMPTY_VALUES, normalise_label, to_half_width
from nido.formats.problems import Problem

MAX_COUNT = 1_000_000
_REMARK = re.compile(r"[(\[【〔][^(\[【〔)\]】〕]*[)\]】〕]?")
_COUNT = re.compile(r"[x×~約≥>= ]*(\d{1,3}(?:[, ']\d{3})+|\d+)(?:\.0+)?(?!\d|[.,/]\d| ?(?:[-~〜–|→]|->|to|or) ?\d)")
_PATH = re.compile(r"(?<![\w./-])(?=[\w./-]*?[a-z_][\w-]{0,80}(?:/|\.[a-z]))[\w./-]+", re.ASCII | re.IGNORECASE)
_LONGEST_VALUE = 2000


def is_empty_value(value: str) -> bool:
    return normalise_label(value) in EMPTY_VALUES


def strip_markup(value: str) -> str:
    """Return a short value without emphasis, backquotes or a remark in brackets."""
    narrowed = to_half_width(value[:_LONGEST_VALUE])
    return (_REMARK.sub("", narrowed).strip() or narrowed).strip("*_`\"'[]() ")


def first_word(value: str) -> str:
    word = re.search(r"[^\W_][\w'-]*", strip_markup(value))
    return word[0].lower() if word else ""


@dataclass
class ValueReader:
    order: DateOrder
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def for_lines(cls, lines: list[str]) -> "ValueReader":
        return cls(detect_date_order("\n".join(lines)))

    def count(self, fields: list[LogField]) -> int | None:
        """Return the largest count among the fields, since counts are cumulative."""
        counts = []
        for written in (each for each in fields if each.name == "count" and not is_empty_value(each.value)):
            match = _COUNT.match(strip_markup(written.value)[:40])
            if match and (count := int(re.sub(r"\D", "", match[1]))) <= MAX_COUNT:
                counts.append(count)
            else:
                self._report(written, f"is not a count. Write one whole number, up to {MAX_COUNT:,}.")
        return max(counts, default=None)

    def day(self, written: LogField, hint: date | None = None) -> date | None:
        days = self._days(written, hint)
        return days[0] if days else None

    def first_and_last_seen(self, fields: list[LogField]) -> tuple[date | None, date | None]:
        """Return the days on which the entry was first and last seen."""
        first: list[date | None] = []
        last: list[date | None] = []
        for written in fields:
            if written.name in ("first_seen", "last_seen", "both_seen"):
                days = self._days(written, None, 2 if written.name == "both_seen" else 1)
                first += days[:1] if written.name != "last_seen" else []
                last += days[-1:] if written.name != "first_seen" else []
        return min(filter(None, first), default=None), max(filter(None, last), default=None)

    def latest_day(self, fields: list[LogField]) -> date | None:
        """Return the latest day in values that name a file and perhaps a day. A day in a file's name does not count."""
        days = []
        for written in fields:
            text = _PATH.sub(" ", to_half_width(written.value[-_LONGEST_VALUE:]))
            days += [self._choose_date(written, found, None) for found in find_days(text, self.order)]
        return max(filter(None, days), default=None)

    def _days(self, written: LogField, hint: date | None, wanted: int = 1) -> list[date | None]:
        found = find_days(written.value[:_LONGEST_VALUE], self.order)[:wanted]
        if not found and not is_empty_value(written.value):
            self._report(written, "is not a date. Write it as YYYY-MM-DD.")
        return [self._choose_date(written, each, hint) for each in found]

    def _choose_date(self, written: LogField, found: WrittenDay, hint: date | None) -> date | None:
        if hint in found.readings:
            return hint
        if not found.readings:
            self._report(written, "is not a day of the calendar.")
        elif not found.day:
            readings = " or ".join(map(str, found.readings))
            self._report(written, f"is ambiguous: it could be {readings}. Write it as YYYY-MM-DD.")
        return found.day

    def _report(self, written: LogField, complaint: str) -> None:
        self.problems.append(Problem(written.line + 1, f'"{written.value[:60]}" {complaint}'))

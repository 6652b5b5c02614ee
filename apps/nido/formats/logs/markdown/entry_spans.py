"""Where the entries of a heal, error, learning or feature log start and end."""

import re
from dataclasses import dataclass, replace

from nido.formats.logs.markdown.days import find_days
from nido.formats.logs.markdown.entry_headings import TEMPLATE_DAY, split_day, split_id
from nido.formats.logs.markdown.fields import BULLET, LogField, parse_fields
from nido.formats.logs.markdown.outline import Heading, Outline
from nido.formats.logs.vocabulary import (
    FIELDS,
    GUIDE_HEADINGS,
    SECTIONS,
    contains_any,
    normalise_label,
    section_names_in,
)

LIST_ITEM_LEVEL = 7  # below every heading
_ID_WITHOUT_HASHES = re.compile(r"\ufeff?(?:\*\*)?\[[A-Z]{3,5}-\d{8}-\w+\]")


@dataclass(frozen=True)
class Span:
    start: int
    body: int  # the line after the heading, or `start` where there is none
    end: int
    level: int
    heading: str = ""
    entry_id: str = ""
    written_day: str = ""
    is_template: bool = False


def entry_spans(outline: Outline) -> list[Span]:
    starts = _find_starts(outline)
    limits = [span.start for span in starts[1:]] + [len(outline.lines)]
    spans = [replace(span, end=_find_end(outline, span, limit)) for span, limit in zip(starts, limits, strict=False)]
    # A day with nothing under it only groups the entries that follow.
    spans = [span for span in spans if span.entry_id or span.heading or outline.text(span.body, span.end)]
    taken = {line for span in spans for line in range(span.start, span.end)}
    spans += [span for start in outline.items if start not in taken and (span := _dated_item(outline, start))]
    return sorted((span for span in spans if not span.is_template), key=lambda span: span.start)


def _find_starts(outline: Outline) -> list[Span]:
    starts: list[Span] = []
    open_level = LIST_ITEM_LEVEL  # of the entry that the line is in
    for line, text in enumerate(outline.lines):
        span = None
        if heading := outline.headings.get(line):
            span = _entry_at_heading(outline, heading, open_level)
            if heading.level <= open_level and not section_names_in(heading.text):
                open_level = LIST_ITEM_LEVEL
        elif line not in outline.literal:
            if _ID_WITHOUT_HASHES.match(text) and _header_at(outline, line + 1) and (opening := split_id(text)):
                span = Span(line, line + 1, line + 1, 2, opening[1].strip("* "), opening[0])
            elif _starts_entry_without_heading(outline, line, starts[-1] if starts else None):
                span = Span(line, line, line, 2)
        if span:
            starts.append(span)
            open_level = span.level
    return starts


def _entry_at_heading(outline: Outline, heading: Heading, open_level: int) -> Span | None:
    span = Span(heading.line, heading.line + 1, heading.line + 1, heading.level, heading.text)
    header = _header_at(outline, span.body)
    if opening := split_id(heading.text):
        is_template = any(TEMPLATE_DAY.search(each.value) for each in header if each.name == "logged")
        return replace(span, entry_id=opening[0], heading=opening[1], is_template=is_template)
    if TEMPLATE_DAY.search(heading.text[:20]):
        return replace(span, is_template=True)
    if heading.level > open_level or normalise_label(heading.text) in SECTIONS:
        return None
    if opening := split_day(heading.text):
        return replace(span, written_day=opening[0], heading=opening[1])
    if heading.level > 1 and _has_a_day(header):
        return replace(span, is_template=normalise_label(heading.text) in GUIDE_HEADINGS)
    return None


def _header_at(outline: Outline, start: int) -> list[LogField]:
    """Return the consecutive fields that an entry begins with."""
    header: list[LogField] = []
    for line in range(start, min(start + 12, len(outline.lines))):
        found = [] if line in outline.literal else parse_fields(outline.lines[line], line, FIELDS)
        if not found and outline.lines[line].strip():
            break
        header += found
    return header


def _has_a_day(header: list[LogField]) -> bool:
    return any(each.name == "logged" and find_days(each.value[:100]) for each in header)


def _starts_entry_without_heading(outline: Outline, line: int, previous: Span | None) -> bool:
    """Say whether fields with no heading start an entry: before any other, after a rule, or after a complete one."""
    first = parse_fields(outline.lines[line], line, FIELDS)[:1]
    if not _has_a_day(first):
        return False
    above = outline.trimmed_end(0, line)
    follows_a_rule = any(text.strip() for text in outline.lines[above:line])
    if (previous and above <= previous.body) or all(each.name == "logged" for each in _header_at(outline, line)):
        return False
    if not follows_a_rule and (heading := outline.headings.get(above - 1)):
        return heading.level == 1 and not contains_any(heading.text, GUIDE_HEADINGS)
    if previous is None or follows_a_rule:
        return follows_a_rule or normalise_label(first[0].label) == "logged"
    return normalise_label(first[0].label) == "logged" and _has_a_day(_header_at(outline, previous.body))


def _find_end(outline: Outline, span: Span, limit: int) -> int:
    """Return the line at which an entry ends.

    A heading of its own level ends it, unless more of its sections follow: then the heading was pasted output.
    """
    end = limit
    for line in range(span.body, limit):
        if heading := outline.headings.get(line):
            if section_names_in(heading.text) and (span.entry_id or end == limit):
                end = limit
            elif heading.level <= span.level:
                end = min(end, line)
    return outline.trimmed_end(span.body, end)


def _dated_item(outline: Outline, start: int) -> Span | None:
    opening = split_day(re.sub(rf"^\s*{BULLET}", "", outline.lines[start]))
    end = outline.trimmed_end(start + 1, outline.items[start])
    if not opening or (not opening[1] and end == start + 1):
        return None
    return Span(start, start + 1, end, LIST_ITEM_LEVEL, opening[1], written_day=opening[0])

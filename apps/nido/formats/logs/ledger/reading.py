"""Reading the failure ledger: one heading for each pattern, then a list of labelled values."""

import re
from dataclasses import dataclass, replace
from typing import Literal, cast

from nido.formats.logs.entry import EntryKind, LogEntry
from nido.formats.logs.markdown.empty_logs import first_content_line
from nido.formats.logs.markdown.entry_headings import TEMPLATE_DAY, split_day, split_id
from nido.formats.logs.markdown.fields import LogField, parse_fields
from nido.formats.logs.markdown.inline_text import unescape
from nido.formats.logs.markdown.outline import Heading, Outline
from nido.formats.logs.markdown.values import ValueReader, first_word, is_empty_value, strip_markup
from nido.formats.logs.vocabulary import (
    CONFIDENCES,
    LEDGER_FIELDS,
    LEDGER_TITLES,
    SECTIONS,
    contains_any,
    normalise_label,
)

NOT_A_LEDGER = "This file is not a failure ledger: no heading has a list with Recurrence or Structural fix under it."
_DAY_FIELDS = ("first_seen", "last_seen", "both_seen")


@dataclass(frozen=True)
class LedgerBlock:
    heading: str
    start: int
    end: int
    fields: list[LogField]

    def field(self, name: str) -> LogField | None:
        return next((each for each in self.fields if each.name == name), None)


def ledger_blocks(outline: Outline) -> list[LedgerBlock]:
    """Return the ledger's entries as blocks.

    Return none unless the file is clearly a ledger: any list may have a Status.
    """
    headings = list(outline.headings.values())
    ends = [heading.line for heading in headings[1:]] + [len(outline.lines)]
    blocks = [_read_block(outline, heading, end) for heading, end in zip(headings, ends, strict=False)]
    if any(split_id(block.heading) and not block.field("fix") for block in blocks):
        return []
    blocks = [block for block in blocks if block.fields and not _is_template(block)]
    if not any(map(_is_clearly_ledger_entry, blocks)) and not _has_ledger_title(outline):
        return []
    return [block for block in blocks if outline.headings[block.start].level > 1 or _is_clearly_ledger_entry(block)]


def is_empty_ledger(outline: Outline) -> bool:
    names = {each.name for line in outline.lines for each in parse_fields(line, 0, LEDGER_FIELDS)}
    has_template = {"count", "fix"} <= names
    return has_template or (_has_ledger_title(outline) and first_content_line(outline, is_known_log=True) is None)


def read_ledger(outline: Outline, blocks: list[LedgerBlock], values: ValueReader) -> list[LogEntry]:
    return [_read_entry(outline, block, values) for block in blocks]


def value_end(outline: Outline, block: LedgerBlock, written: LogField) -> int:
    """Return the line after a value, which may go on in indented lines."""
    depth, end = _indent(outline.lines[written.line]), written.line + 1
    while end < block.end and _indent(outline.lines[end]) > depth and outline.lines[end].strip():
        if parse_fields(outline.lines[end], end, LEDGER_FIELDS):
            break
        end += 1
    return end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _read_block(outline: Outline, heading: Heading, limit: int) -> LedgerBlock:
    end = outline.trimmed_end(heading.line + 1, limit)
    return LedgerBlock(unescape(heading.text), heading.line, end, outline.fields(heading.line, end, LEDGER_FIELDS))


def _has_ledger_title(outline: Outline) -> bool:
    return any(
        heading.level == 1 and contains_any(heading.text, LEDGER_TITLES) for heading in outline.headings.values()
    )


def _is_template(block: LedgerBlock) -> bool:
    if any(TEMPLATE_DAY.search(each.value) for each in block.fields if each.name in _DAY_FIELDS):
        return True
    has_numbers = any(re.search(r"\d", each.value) for each in block.fields if each.name in ("count", *_DAY_FIELDS))
    has_legend = any("|" in each.value for each in block.fields if each.name == "status")
    return not has_numbers and (has_legend or block.heading.startswith(("<", "{", "＜")))


def _is_clearly_ledger_entry(block: LedgerBlock) -> bool:
    names = {each.name for each in block.fields}
    if len(names) > 1 and names & {"fix", "destination"}:
        return True
    if split_day(block.heading) or normalise_label(block.heading) in SECTIONS:
        return False
    count, status = block.field("count"), block.field("status")
    if count and (re.fullmatch(r"\d+ ?(?:回|times?)?", strip_markup(count.value)) or "symptom" in names):
        return True
    if status and first_word(status.value) == "structured":
        return True
    return "symptom" in names and bool(names & {*_DAY_FIELDS, "applied"})


def _read_entry(outline: Outline, block: LedgerBlock, values: ValueReader) -> LogEntry:
    def text_of(name: str) -> str:
        written = block.field(name)
        if not written:
            return ""
        continued = outline.lines[written.line + 1 : value_end(outline, block, written)]
        text = "\n".join([written.value, *map(str.strip, continued)]).strip()
        return "" if is_empty_value(text) else unescape(text)

    status = re.match(r"(?:structured|patched)(?![a-z])", first_word(text_of("status")))
    applied_as = cast(Literal["patched", "structured", ""], status[0] if status else "")
    confidence = cast(Literal["high", "medium", "low", ""], CONFIDENCES.get(first_word(text_of("confidence")), ""))
    first_seen, last_seen = values.first_and_last_seen(block.fields)
    applied = block.field("applied")
    applications = [replace(applied, value=text_of("applied"))] if applied else []
    return LogEntry(
        kind=EntryKind.LEDGER,
        line=block.start + 1,
        heading=block.heading,
        title=block.heading,
        text=outline.text(block.start, block.end),
        status=applied_as or "open",
        declared_count=values.count(block.fields),
        logged=first_seen,
        first_seen=first_seen,
        last_seen=last_seen,
        summary=text_of("symptom"),
        rule=text_of("fix"),
        suggested_destination=text_of("destination").replace("`", ""),
        confidence=confidence,
        applied_as=applied_as,
        applied_on=values.latest_day(applications) if applied_as else None,
    )

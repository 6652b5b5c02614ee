"""Changing one entry of a failure ledger, and no other byte of it."""

import re
from datetime import date
from difflib import SequenceMatcher

from nido.formats.encoding import Uneditable, decode, edit_text
from nido.formats.logs.entry import EntryEdit
from nido.formats.logs.fields import Field
from nido.formats.logs.inline_text import escape, one_line
from nido.formats.logs.ledger import LedgerBlock, is_empty_ledger, ledger_blocks, value_end
from nido.formats.logs.outline import LINE_END, Outline, Unreadable
from nido.formats.logs.reader import NOT_A_LEDGER, redacted_outline
from nido.formats.logs.values import is_nothing
from nido.formats.logs.words import LEDGER_LABELS
from nido.formats.redaction import redact

_JAPANESE = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]")
_LIST_STYLE = re.compile(r"(?P<lead>[\W\d_]*+)[^:：]*?(?P<close>[*_`]*\s*[:：][*_]*\s?)")


def is_ledger(data: bytes) -> bool:
    outline, blocks = _parse(data)
    return bool(blocks) or is_empty_ledger(outline)


def mark_applied(data: bytes, heading: str, *, status: str, day: date, destination: str) -> EntryEdit | None:
    """None when the ledger has no such entry."""
    outline, blocks = _parse(data)
    block = next((each for each in blocks if each.heading == heading), None)
    if block is None:
        return None
    lines = outline.lines.copy()
    new_values = {"status": _as_value(status), "applied": _applied(day, destination)}
    present = [written for name in new_values if (written := block.field(name))]
    for written in sorted(present, key=lambda each: each.start, reverse=True):  # the two may share a line
        lines[written.line] = _with_value(lines[written.line], written, new_values[written.name])

    labels = _labels(_language_of(block.fields))
    end_of_list = value_end(outline, block, block.fields[-1])
    lines[end_of_list:end_of_list] = added = [
        _in_the_style_of(outline.lines[block.fields[0].line], labels[name], value)
        for name, value in new_values.items()
        if not block.field(name)
    ]
    line_end = _line_end(decode(data), near=block.start)
    before, after = outline.lines[block.start : block.end], lines[block.start : block.end + len(added)]
    return EntryEdit(heading, line_end.join(before), line_end.join(after))


def new_entry(
    data: bytes,
    *,
    heading: str,
    count: int,
    first_seen: date,
    last_seen: date,
    symptom: str,
    fix: str,
    status: str,
    day: date,
    destination: str,
    default_language: str = "en",
) -> EntryEdit:
    """In the language that the file uses; `default_language` ("en" or "ja") is for a file that is still blank."""
    outline, blocks = _parse(data)
    if blocks:
        language = _language_of([written for block in blocks for written in block.fields])
    elif any(line.strip() for line in outline.lines):
        language = "ja" if any(map(_JAPANESE.search, outline.lines)) else "en"
    else:
        language = default_language
    label = _labels(language)
    heading = one_line(redact(heading)) or "-"
    hashes = "#" * (outline.headings[blocks[-1].start].level if blocks else 2)
    closer = f" {hashes}" if heading.endswith("#") else ""  # or the heading's own # would be taken for one
    lines = [
        f"{hashes} {escape(heading)}{closer}",
        "",
        f"- {label['count']}: {count}",
        f"- {label['first_seen']}: {first_seen} / {label['last_seen']}: {last_seen}",
        f"- {label['scope']}: all",
        f"- {label['symptom']}: {_as_value(symptom)}",
        f"- {label['fix']}: {_as_value(fix)}",
        f"- {label['status']}: {_as_value(status)}",
        f"- {label['applied']}: {_applied(day, destination)}",
    ]
    return EntryEdit(heading, "", _line_end(decode(data)).join(lines))


def apply_edit(data: bytes, edit: EntryEdit) -> bytes | None:
    """None when the entry has changed or is gone, or when a new entry's heading is taken. May raise Uneditable."""
    outline, blocks = _parse(data)
    namesakes = [block for block in blocks if block.heading == edit.heading]
    before, after = LINE_END.split(edit.before), LINE_END.split(edit.after)
    if edit.before:
        block = next((each for each in namesakes if outline.lines[each.start : each.end] == before), None)
        return edit_text(data, lambda text: _spliced(text, block.start, before, after)) if block else None
    if namesakes:
        return None
    if not blocks and not is_empty_ledger(outline) and decode(data).strip():
        raise Uneditable(NOT_A_LEDGER)
    edited = edit_text(data, lambda text: _appended(text, after))
    if not any(block.heading == edit.heading for block in _parse(edited)[1]):
        raise Uneditable("An entry added at the end of this ledger could not be read back.")
    return edited


def _parse(data: bytes) -> tuple[Outline, list[LedgerBlock]]:
    try:
        outline = redacted_outline(data)
    except Unreadable:
        return Outline([]), []
    return outline, ledger_blocks(outline)


def _language_of(fields: list[Field]) -> str:
    japanese = sum(bool(_JAPANESE.search(written.label)) for written in fields)
    return "ja" if japanese * 2 >= len(fields) else "en"


def _labels(language: str) -> dict[str, str]:
    return {name: spellings[0] for name, spellings in LEDGER_LABELS[language].items()}


def _as_value(text: str) -> str:
    return escape(one_line(redact(text))) or "-"


def _applied(day: date, destination: str) -> str:
    return f"{day} {_as_value(destination)}"


def _with_value(line: str, written: Field, value: str) -> str:
    if written.name == "applied" and not is_nothing(written.value):
        value = written.value if written.value.endswith(value) else f"{written.value}; {value}"
    elif emphasis := re.fullmatch(r"(\*\*|`)[^*`]+\1", written.value):
        value = f"{emphasis[1]}{value}{emphasis[1]}"
    lead = line[: written.start]
    gap = " " if not written.value and lead.endswith((":", "*")) else ""
    return lead + gap + value + line[written.end :]


def _in_the_style_of(model: str, label: str, value: str) -> str:
    style = _LIST_STYLE.match(model)
    if not style or any((style["lead"] + style["close"]).count(mark) % 2 for mark in ("**", "`")):
        return f"- {label}: {value}"
    return f"{style['lead']}{label}{style['close']}{value}"


def _line_end(text: str, near: int = 0) -> str:
    ends: list[str] = LINE_END.findall(text) or ["\n"]
    return ends[min(near, len(ends) - 1)]


def _spliced(text: str, start: int, before: list[str], after: list[str]) -> str:
    line_end = _line_end(text, near=start)
    # Each line carries the end that precedes it, so that a last line without one stays so.
    lines = list(zip(["", *LINE_END.findall(text)], LINE_END.split(text), strict=True))
    for change, first, last, new_first, new_last in reversed(SequenceMatcher(None, before, after).get_opcodes()):
        if change == "equal":
            continue
        replaced = lines[start + first : start + last]
        if [line for _, line in replaced] != before[first:last]:
            raise Uneditable("A line that would change holds a secret or a control character. Remove it first.")
        new_lines = after[new_first:new_last]
        ends = [end for end, _ in replaced] + [line_end] * len(new_lines)
        lines[start + first : start + last] = zip(ends, new_lines, strict=False)
    return "".join(end + line for end, line in lines)


def _appended(text: str, lines: list[str]) -> str:
    line_end = _line_end(text)
    entry = line_end.join(lines)
    if not text:
        return entry + line_end
    if not text.endswith(("\r", "\n")):
        return text + line_end * 2 + entry
    return text + ("" if text.endswith(line_end * 2) else line_end) + entry + line_end

"""Putting an entry's changed lines into a log's bytes, and leaving every other byte as it was."""

import codecs
from collections import defaultdict, deque
from collections.abc import Callable
from difflib import SequenceMatcher

from nido.formats.encoding import Uneditable, decode, edit_text
from nido.formats.logs.entry import EntryEdit
from nido.formats.logs.markdown.outline import LINE_END, Outline

_MIXABLE = ("utf-8", "gb18030", "cp932", "cp1252")


def edit_of(data: bytes, outline: Outline, heading: str, start: int, end: int, after: list[str]) -> EntryEdit:
    line_end = line_end_of(decode(data), near=start)
    return EntryEdit(heading, line_end.join(outline.lines[start:end]), line_end.join(after))


def spliced(data: bytes, start: int, edit: EntryEdit) -> bytes:
    before, after = LINE_END.split(edit.before), LINE_END.split(edit.after)
    return _rewritten(data, lambda text: _spliced(text, start, before, after))


def appended(data: bytes, edit: EntryEdit) -> bytes:
    return _rewritten(data, lambda text: _appended(text, LINE_END.split(edit.after)))


def line_end_of(text: str, near: int = 0) -> str:
    ends: list[str] = LINE_END.findall(text) or ["\n"]
    return ends[min(near, len(ends) - 1)]


def _spliced(text: str, start: int, before: list[str], after: list[str]) -> str:
    line_end = line_end_of(text, near=start)
    # Each line carries the end that precedes it, so that a last line without one stays so.
    lines = list(zip(["", *LINE_END.findall(text)], LINE_END.split(text), strict=True))
    head, tail = _shared_edges(before, after)
    start, before, after = start + head, before[head : len(before) - tail], after[head : len(after) - tail]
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
    line_end = line_end_of(text)
    entry = line_end.join(lines)
    if not text:
        return entry + line_end
    if not text.endswith(("\r", "\n")):
        return text + line_end * 2 + entry
    return text + ("" if text.endswith(line_end * 2) else line_end) + entry + line_end


def _shared_edges(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines at the start, and how many more at the end, are the same in both."""
    most = min(len(old), len(new))
    head = next((index for index in range(most) if old[index] != new[index]), most)
    return head, next((index for index in range(most - head) if old[-1 - index] != new[-1 - index]), most - head)


def _rewritten(data: bytes, change: Callable[[str], str]) -> bytes:
    try:
        edit_text(data, str)
    except Uneditable:
        if edited := _line_by_line(data, change(decode(data))):
            return edited
        raise
    return edit_text(data, change)


def _line_by_line(data: bytes, text: str) -> bytes | None:
    """For a file that no one encoding can write back. A line that stays keeps its bytes."""
    body = data.removeprefix(codecs.BOM_UTF8)
    raw = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
    old, new = LINE_END.split(decode(data)), LINE_END.split(text)
    if len(raw) != len(old):
        return None
    head, tail = _shared_edges(old, new)
    middle = slice(head, len(old) - tail)
    ends = [end.encode() for end in LINE_END.findall(text)] + [b""]
    for encoding in _MIXABLE:
        kept: defaultdict[str, deque[bytes]] = defaultdict(deque)
        for line, line_bytes in zip(old[middle], raw[middle], strict=True):
            kept[line].append(line_bytes)
        written = [
            kept[line].popleft() if kept[line] else line.encode(encoding, "replace")
            for line in new[head : len(new) - tail]
        ]
        lines = zip(raw[:head] + written + raw[middle.stop :], ends, strict=True)
        edited = data[: len(data) - len(body)] + b"".join(line + end for line, end in lines)
        # What is left in `kept` was replaced, and what replaces it must be in the same encoding.
        fits = all(line.encode(encoding, "replace") == each for line, left in kept.items() for each in left)
        if fits and decode(edited) == text:
            return edited
    return None

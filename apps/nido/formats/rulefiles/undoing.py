"""Taking one edit out of a text that has been edited further, and telling whether a text still holds an edit."""

import re
from collections import Counter
from difflib import SequenceMatcher

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ITEM = re.compile(r" {0,3}(?:[-*+]|\d+[.)])\s")


def contains_edit(before: str, after: str, current: str) -> bool:
    """Return whether the current text has the edit's lines, in any position. A squash or rebase keeps those."""
    old, new, now = (Counter(filter(None, map(str.strip, text.splitlines()))) for text in (before, after, current))
    added, removed = new.keys() - old.keys(), old.keys() - new.keys()
    if added or removed:
        return added <= now.keys() and not removed & now.keys()
    return all(now[line] == count for line, count in new.items() if count != old[line])


def without_edit(before: str, after: str, current: str) -> str | None:
    """Return the current text with the edit undone, or None if the edit's own lines have changed since."""
    old, new, now = (_lines_without_ends(text) for text in (before, after, current))
    blocks = SequenceMatcher(None, new, now, autojunk=False).get_matching_blocks()
    place = {block.a + offset: block.b + offset for block in blocks for offset in range(block.size)}
    newline = "\r\n" if "\r\n" in current else "\n"
    lines = [line if line.endswith("\n") else line + newline for line in _LINE.findall(current)]
    for tag, old_start, old_end, start, end in reversed(SequenceMatcher(None, old, new, autojunk=False).get_opcodes()):
        if tag == "equal":
            continue
        span = _find_current_range(new[start:end], now, place, start)
        if span is None:
            return None
        first, last = _range_without_heading(now, *span) if tag == "insert" else span
        lines[first:last] = [line + newline for line in old[old_start:old_end]]
    text = "".join(lines)
    return text if current.endswith("\n") or not current else text.removesuffix("\n").removesuffix("\r")


def _lines_without_ends(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in _LINE.findall(text)]


def _find_current_range(block: list[str], now: list[str], place: dict[int, int], start: int) -> tuple[int, int] | None:
    if not block:  # lines were removed: they go back beside whichever neighbour is left
        first = place[start - 1] + 1 if start - 1 in place else place.get(start, None if start else 0)
        return None if first is None else (first, first)
    starts = [index for index in range(len(now)) if now[index : index + len(block)] == block]
    first = min(starts, key=lambda index: abs(index - place.get(start, start)), default=None)
    return None if first is None else (first, first + len(block))


def _range_without_heading(lines: list[str], first: int, last: int) -> tuple[int, int]:
    """Shrink the range so that a list's heading stays if later items still need it."""
    if last < len(lines) and _ITEM.match(lines[last]):
        return next((index for index in range(first, last) if _ITEM.match(lines[index])), first), last
    return first, last

"""Reading any Markdown log. Its content tells which kind of log it is."""

import re

from nido.formats.logs.entry import Log
from nido.formats.logs.heals.reading import read_entries
from nido.formats.logs.ledger.reading import NOT_A_LEDGER, is_empty_ledger, ledger_blocks, read_ledger
from nido.formats.logs.markdown.empty_logs import first_content_line
from nido.formats.logs.markdown.outline import MAX_LOG_BYTES, Unreadable, redacted_outline
from nido.formats.logs.markdown.values import ValueReader
from nido.formats.problems import Problem

__all__ = ["MAX_LOG_BYTES", "read_log"]

_NO_ENTRY = (
    "This file has content, but no entry: no heading with an id or a day, and no list item that opens with a day. "
    "In a file that is named or titled Lessons, any heading or list item can be an entry."
)


def read_log(data: bytes, name: str) -> Log:
    """Read a log's entries. This never raises: whatever cannot be used is listed in the log's problems."""
    try:
        outline = redacted_outline(data)
    except Unreadable as refusal:
        return Log(problems=[Problem(None, str(refusal))], is_recognised=False)
    file_name = re.split(r"[/\\]", name)[-1].lower()
    values = ValueReader.for_lines(outline.lines)
    if blocks := ledger_blocks(outline):
        entries = read_ledger(outline, blocks, values)
    else:
        entries = read_entries(outline, file_name, values)

    # Other projects keep dated journals and accounts under this name.
    if file_name == "ledger.md" and not blocks and not any(entry.entry_id for entry in entries):
        is_blank = not any(outline.prose(1, len(outline.lines))) and first_content_line(outline) is None
        problem = None if is_blank else Problem(None, NOT_A_LEDGER)
    elif entries:
        return Log(entries, sorted(outline.problems + values.problems, key=lambda problem: problem.line or 0))
    else:
        line = first_content_line(outline)
        problem = None if line is None else Problem(line + 1, _NO_ENTRY)
    encoding_warnings = [each for each in outline.problems if each.line is None]
    if problem and not is_empty_ledger(outline):
        return Log(problems=[*encoding_warnings, problem], is_recognised=False)
    return Log(problems=encoding_warnings)

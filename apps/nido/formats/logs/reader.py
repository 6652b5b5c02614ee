"""Reading any Markdown log. Its content tells which kind of log it is."""

import re

from nido.formats.encoding import decode_file
from nido.formats.logs.entry import Log
from nido.formats.logs.heals.reading import read_learnings
from nido.formats.logs.ledger.reading import is_empty_ledger, ledger_blocks, read_ledger
from nido.formats.logs.markdown.days import order_shown_by
from nido.formats.logs.markdown.empty_logs import first_content_line
from nido.formats.logs.markdown.outline import Outline, Unreadable, outline_of
from nido.formats.logs.markdown.values import ValueReader
from nido.formats.problems import Problem
from nido.formats.redaction import redact

MAX_LOG_BYTES = 5 * 1024 * 1024

NOT_A_LEDGER = "This file is not a failure ledger: no heading has a list with Recurrence or Structural fix under it."
_NO_ENTRY = (
    "This file has content, but no entry: no heading with an id or a day, and no list item that opens with a day."
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*+m")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\ufffd]")


def read_log(data: bytes, name: str) -> Log:
    """Never raises: whatever cannot be used is among the log's problems."""
    try:
        outline = redacted_outline(data)
    except Unreadable as refusal:
        return Log(problems=[Problem(None, str(refusal))])
    warnings = [problem for problem in outline.problems if problem.line is None]  # about the encoding
    file_name = re.split(r"[/\\]", name)[-1].lower()
    values = ValueReader(order_shown_by("\n".join(outline.lines)))
    if blocks := ledger_blocks(outline):
        entries = read_ledger(outline, blocks, values)
    else:
        entries = read_learnings(outline, file_name, values)

    # Other projects keep dated journals and accounts under this name.
    if file_name == "ledger.md" and not blocks and not any(entry.entry_id for entry in entries):
        is_blank = not any(outline.prose(1, len(outline.lines))) and first_content_line(outline) is None
        return Log() if is_blank or is_empty_ledger(outline) else Log(problems=[*warnings, Problem(None, NOT_A_LEDGER)])
    if not entries:
        line = first_content_line(outline)
        return (
            Log()
            if line is None or is_empty_ledger(outline)
            else Log(problems=[*warnings, Problem(line + 1, _NO_ENTRY)])
        )
    return Log(entries, sorted(outline.problems + values.problems, key=lambda problem: problem.line or 0))


def redacted_outline(data: bytes) -> Outline:
    """Redaction keeps every line in its place, so the outline's line numbers are the file's."""
    if len(data) > MAX_LOG_BYTES:
        raise Unreadable(f"The file is larger than {MAX_LOG_BYTES // 1024**2} MB, which is the limit for a log.")
    file = decode_file(data)
    text, sample = file.text, file.text[:10_000]
    if not file.is_utf8 and len(_CONTROL.findall(sample)) > max(len(sample) / 15, 3):
        raise Unreadable("This is not a text file, or its encoding is unknown. Save it as UTF-8.")
    text = _COLOUR_CODE.sub("", text)
    # Line ends first: a NUL dropped from between CR and LF would join two lines.
    outline = outline_of(redact(text.replace("\r\n", "\n").replace("\r", "\n")))
    outline.problems += [Problem(None, file.warning)] if file.warning else []
    return outline

"""Cutting a tool call down to its short arguments. File contents never pass."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from nido.formats.redaction import redact

MAX_COMMAND = 2000
MAX_ARGUMENT = 300
MAX_ARGUMENTS = 12

Arguments = dict[str, str | int | float | bool]

_TARGET_KEYS = ("command", "file_path", "notebook_path", "skill", "pattern", "path", "url", "query", "description")
_WRITTEN_KEYS = ("content", "new_string", "command", "patch")
_CONTENT_KEYS = frozenset(
    "content contents new_string old_string new_str old_str new_source file_text text body patch input "
    "chars code script data plan prompt message".split()
)
_HEREDOC = re.compile(r"(?<!<)<<-?\s*[\"'\\]?([A-Za-z_]\w*)")
_MESSAGE_HEREDOC = re.compile(r"\$\(cat <<|\bgit commit\b")
_ENTRY_HEADING = re.compile(r"## ?[\[［【]?((?:HEAL|LRN|ERR|FEAT)-\d{8}-[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*)")

_redact_short = lru_cache(maxsize=4096)(redact)  # the same paths and names come again and again


def shorten(text: str, limit: int) -> str:
    """Redacted first, so that the cut cannot leave half a secret that no longer looks like one."""
    text = _redact_short(text) if len(text) < 200 else redact(text[: limit + 4000])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def short_arguments(arguments: dict[str, Any]) -> Arguments:
    kept: Arguments = {}
    for key, value in arguments.items():
        if key in _CONTENT_KEYS or len(kept) == MAX_ARGUMENTS:
            continue
        if not isinstance(value, str):
            if isinstance(value, int | float):
                kept[shorten(key, 60)] = value
        elif key == "command":
            kept[key] = shorten(_without_file_contents(value) if "<<" in value else value, MAX_COMMAND)
        elif key in _TARGET_KEYS:
            kept[key] = shorten(value, MAX_ARGUMENT)
        elif "\n" not in value:
            # With its name in front, the value of `password` or `api_key` is recognised as a secret.
            name, _, kept_value = shorten(f"{key[:60]}={value}", MAX_ARGUMENT).partition("=")
            kept[name] = kept_value
    return kept


def target_of(arguments: Arguments) -> str:
    for key in _TARGET_KEYS:
        if key in arguments:
            return str(arguments[key])[:MAX_ARGUMENT]
    return ""


def written_entry_ids(arguments: dict[str, Any]) -> set[str]:
    """The log entries whose headings this call writes, less those that it only uses as an anchor."""
    written: set[str] = set()
    for edit in _edits(arguments):
        for key in _WRITTEN_KEYS:
            text = edit.get(key)
            if isinstance(text, str) and "##" in text and (key != "command" or ">" in text or "tee " in text):
                written |= set(_ENTRY_HEADING.findall(text)) - set(_ENTRY_HEADING.findall(str(edit.get("old_string"))))
    return written


def _edits(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield arguments
    if isinstance(edits := arguments.get("edits"), list):
        yield from (edit for edit in edits if isinstance(edit, dict))


def _without_file_contents(command: str) -> str:
    """Drop the bodies of here-documents, except a commit or pull request message."""
    kept: list[str] = []
    terminator = None
    for line in command.split("\n"):
        if terminator is None:
            kept.append(line)
            if (opening := _HEREDOC.search(line)) and not _MESSAGE_HEREDOC.search(line):
                terminator = opening[1]
                kept.append("…")
        elif line.strip() == terminator:
            kept.append(line)
            terminator = None
    return "\n".join(kept)

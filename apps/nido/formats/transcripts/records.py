"""One line of a transcript, typed. Fields that are not named here are skipped without being built."""

import json
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from nido.formats.encoding import decode

MAX_VALUES = 200_000  # each costs far more memory than the bytes that spell it

_NULL = Raw(b"null")
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')


class Block(Struct, gc=False):
    type: str = ""
    text: Any = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    is_error: bool | None = None
    content: Raw = _NULL  # a tool's output is only decoded when the call failed


class Message(Struct, gc=False):
    content: str | list[Block] | None = None


class Record(Struct, rename="camel", gc=False):
    type: str = ""
    timestamp: Any = None
    # Claude Code
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    forked_from: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    is_meta: bool | None = None
    is_sidechain: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    plan_content: Raw = Raw()
    origin: Any = None
    message: Message | None = None
    operation: str | None = None
    content: Any = None
    attachment: Raw = _NULL
    # Codex
    payload: Raw = Raw()


class BadLine(Exception):
    """Says why a line is no record."""


_decode_record = msgspec.json.Decoder(Record).decode
_MESSAGE_TYPES = ("user", "assistant", "queue-operation")


def parse_record(line: bytes) -> Record:
    if len(line) > 2 * MAX_VALUES and _has_too_many_values(line):
        raise BadLine(f"more than the limit of {MAX_VALUES:,} values")
    try:
        return _decode_record(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return _mend(line)


def text_of(content: object) -> str:
    """Content is a string, or a list of blocks among which some are text."""
    if isinstance(content, list):
        texts = [block.get("text") if isinstance(block, dict) else getattr(block, "text", None) for block in content]
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def load(raw: Raw | str) -> Any:
    """Decode a part that was put off. Skipping it did not check its encoding."""
    try:
        return msgspec.json.decode(raw)
    except (ValueError, msgspec.DecodeError):
        return json.loads(raw if isinstance(raw, str) else decode(bytes(raw)))


def _has_too_many_values(line: bytes) -> bool:
    if (commas := line.count(b",")) <= MAX_VALUES:
        return False
    for number, string in enumerate(_STRING.finditer(line)):
        commas -= line.count(b",", *string.span())
        if number > 2 * MAX_VALUES:
            return True
    return commas > MAX_VALUES


def _mend(line: bytes) -> Record:
    """The slow path: NUL runs, a byte-order mark, a legacy encoding, lone surrogates, unknown shapes."""
    text = decode(line.strip(b"\0 \t\r\n").rpartition(b"\0\0")[2]).strip()
    if not text:
        return Record()
    try:
        value = json.loads(text, strict=False, parse_constant=lambda _: None)
        if not isinstance(value, dict):
            raise BadLine("not a JSON object")
        return _decode_record(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except msgspec.ValidationError as error:
        if value.get("type") in _MESSAGE_TYPES:
            raise BadLine(f"a record of an unexpected shape: {error}") from None
        return Record()
    except json.JSONDecodeError as error:
        raise BadLine(f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}") from None
    except RecursionError:
        raise BadLine("nested too deeply") from None
    except (ValueError, msgspec.DecodeError):
        raise BadLine("not valid JSON: a number is out of range") from None

"""Decoding the JSON of a transcript, even where it is slightly damaged."""

import json
import re
from typing import Any

import msgspec
from msgspec import Raw

from nido.formats.encoding import decode

MAX_VALUES = 200_000  # each costs far more memory than the bytes that spell it

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')


class BadLine(Exception):
    """A line cannot be used. The message says why."""


def parse_line(line: bytes, decoder: "msgspec.json.Decoder[Any]", checked_types: tuple[str, ...] = ()) -> Any:
    """Return the line's record, or None for a blank line or a record of another shape. Raises BadLine."""
    if len(line) > 2 * MAX_VALUES and _has_too_many_values(line):
        raise BadLine(f"more than the limit of {MAX_VALUES:,} values")
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return _parse_damaged_line(line, decoder, checked_types)


def text_of(content: object) -> str:
    """Return the text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        texts = [block.get("text") if isinstance(block, dict) else getattr(block, "text", None) for block in content]
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def get_nested(value: Any, *keys: str) -> Any:
    """Return the value under these keys of nested objects, or None if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def load_json(raw: Raw | bytes | str) -> Any:
    """Decode a part of a record that was left raw. Its encoding has not been checked yet."""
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


def _parse_damaged_line(line: bytes, decoder: "msgspec.json.Decoder[Any]", checked_types: tuple[str, ...]) -> Any:
    """Parse a line with NUL bytes, a byte-order mark, another encoding, lone surrogates or an unknown shape."""
    text = decode(line.strip(b"\0 \t\r\n").rpartition(b"\0\0")[2]).strip()
    if not text:
        return None
    try:
        value = json.loads(text, strict=False, parse_constant=lambda _: None)
        if not isinstance(value, dict):
            raise BadLine("not a JSON object")
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except msgspec.ValidationError as error:
        if value.get("type") in checked_types:
            raise BadLine(f"a record of an unexpected shape: {error}") from None
        return None
    except json.JSONDecodeError as error:
        raise BadLine(f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}") from None
    except RecursionError:
        raise BadLine("nested too deeply") from None
    except (ValueError, msgspec.DecodeError):
        raise BadLine("not valid JSON: a number is out of range") from None

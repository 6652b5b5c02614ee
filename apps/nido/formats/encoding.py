"""Turning a file's bytes into text, and changing the text without disturbing any other byte."""

import codecs
import re
from collections.abc import Callable

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_SAMPLE_BYTES = 20_000
_WESTERN = "cp1252"
# Where each encoding keeps punctuation, kana and its everyday ideographs. Text read with the wrong one lands elsewhere.
_EVERYDAY = {
    "cp932": (b"\x81\x40", b"\x98\x72"),
    "gb18030": (b"\xa1\xa1", b"\xd7\xf9"),
}
_LONE_INSIDE_A_WORD = re.compile(
    r"(?<=[A-Za-z])[\u4e00-\u9fff](?![^\x00-\x7f])|(?<![^\x00-\x7f])[\u4e00-\u9fff](?=[a-z])"
)


class Uneditable(Exception):
    """The file cannot be changed safely. The message is a sentence for the reviewer."""


def decode(data: bytes) -> str:
    """Never fails: what cannot be read becomes U+FFFD. Keeps line ends and drops the byte-order mark."""
    mark, encoding = _mark_and_encoding(data)
    body = data[len(mark) :]
    return body.decode(encoding, "replace") if encoding else _decode_mixed(body)


def edit_text(data: bytes, change: Callable[[str], str]) -> bytes:
    """Applies `change` to the file's text, and keeps its encoding and byte-order mark."""
    mark, encoding = _mark_and_encoding(data)
    text = decode(data)
    if not encoding or mark + text.encode(encoding, "replace") != data:
        raise Uneditable("The file mixes encodings or has damaged characters. Save it as UTF-8 first.")
    try:
        return mark + change(text).encode(encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise Uneditable(
            f"The file is saved as {encoding}, which cannot hold {character!r}. Save it as UTF-8 first."
        ) from error


def _mark_and_encoding(data: bytes) -> tuple[bytes, str | None]:
    """The encoding is None where lines in UTF-8 and lines in another encoding share the file."""
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    if encoding := _MARKS[mark] if mark else _unmarked_utf16(data):
        return mark, None if encoding == "utf-8" and not _is_utf8(data) else encoding
    if _is_utf8(data):
        return b"", "utf-8"
    lines = data.splitlines()
    encoding = _likeliest_encoding(lines)
    # In a Western file, even one valid accented letter is UTF-8; in GBK it can be chance.
    is_utf8 = _is_utf8 if encoding == _WESTERN else _is_surely_utf8
    return b"", None if any(not line.isascii() and is_utf8(line) for line in lines) else encoding


def _unmarked_utf16(data: bytes) -> str | None:
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) < max(2, len(sample) / 20, 4 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _decode_mixed(data: bytes) -> str:
    lines = data.splitlines(keepends=True)
    other = _likeliest_encoding(lines)
    encoding, decoded = "utf-8", []
    for line in lines:
        # Some short GBK words are valid UTF-8 too, so a line that could be either follows the one before it.
        if not _is_utf8(line):
            encoding = other
        elif other == _WESTERN or _is_surely_utf8(line):
            encoding = "utf-8"
        decoded.append(line.decode(encoding, "replace"))
    return "".join(decoded)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _is_surely_utf8(line: bytes) -> bool:
    return not line.isascii() and _is_utf8(line) and max(line) >= 0xE0


def _likeliest_encoding(lines: list[bytes]) -> str:
    sample = b"\n".join(line for line in lines if not _is_utf8(line))[:_SAMPLE_BYTES]
    shares = {_WESTERN: 0.5} | {encoding: _everyday_share(sample, encoding) for encoding in ("utf-8", *_EVERYDAY)}
    return max(shares, key=shares.__getitem__)


def _everyday_share(sample: bytes, encoding: str) -> float:
    # A Western accent or apostrophe, misread, takes the next letter with it and shows as one ideograph in a word.
    text = _LONE_INSIDE_A_WORD.sub("\ufffd", sample.decode(encoding, "replace"))
    characters = [character for character in text if not character.isascii()]
    return sum(_is_everyday(character, encoding) for character in characters) / max(len(characters), 1)


def _is_everyday(character: str, encoding: str) -> bool:
    if character == "\ufffd":
        return False
    if encoding == "utf-8":
        return character >= "\u2000"
    first, last = _EVERYDAY[encoding]
    code = character.encode(encoding, "replace")
    return len(code) == 2 and first <= code <= last and (encoding == "cp932" or code[1] >= 0xA1)

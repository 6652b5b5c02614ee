"""Turning a file's bytes into text, and changing the text without disturbing any other byte."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass

# The encodings that Nido reads: Python's name for each, and the name that people know.
_NAMES = {"utf-8": "UTF-8", "cp1252": "Windows-1252", "cp932": "Shift_JIS", "gb18030": "GBK"} | {
    f"utf-{bits}{order}": f"UTF-{bits}" for bits in (16, 32) for order in ("", "-le", "-be")
}
_BYTE_ORDER_MARK = "\ufeff"
_LINE_END = r"(\r\n|\r|\n)"


class Uneditable(Exception):
    """The file cannot be changed safely. The message is a sentence for the reviewer."""


@dataclass(frozen=True)
class DecodedFile:
    text: str  # with its own line ends, and without a byte-order mark
    encoding: str = "utf-8"
    is_mixed: bool = False  # some lines are in UTF-8 and the others in `encoding`
    is_utf8: bool = False  # every byte is valid UTF-8

    @property
    def warning(self) -> str:
        """Tell the user about a file that is not UTF-8, since its encoding is a guess. Empty for UTF-8."""
        name = _NAMES[self.encoding]
        if self.is_utf8:
            return ""
        if self.encoding == "utf-8":
            return "The file has bytes that are not valid UTF-8. They were read as \ufffd. Save it as UTF-8."
        if self.is_mixed:
            return f"The file mixes encodings. Lines that are not UTF-8 were read as {name}. Save it as UTF-8."
        return f"The file is not UTF-8. It was read as {name}; if its text looks wrong, save it as UTF-8."


def decode(data: bytes) -> str:
    """Return the file's text. Bytes that cannot be read become U+FFFD."""
    return decode_file(data).text


def decode_file(data: bytes) -> DecodedFile:
    """Return the file's text, and the encoding that it was read in."""
    has_nul = b"\0" in data  # as UTF-16 and UTF-32 do, though they may pass for UTF-8
    if not has_nul and _is_utf8(data):
        return DecodedFile(data.decode("utf-8-sig"), is_utf8=True)

    import chardet  # slow to load, and almost every file is UTF-8

    lines = re.split(_LINE_END.encode(), data.removeprefix(codecs.BOM_UTF8))
    # In a mostly English file, the ASCII lines would outweigh the few that show the encoding.
    sample = data if has_nul else b"\n".join(line for line in lines if not _is_utf8(line))
    if not has_nul and _is_damaged_utf8(sample):
        return DecodedFile(data.decode("utf-8-sig", "replace"))
    encoding = chardet.detect(sample, include_encodings=_NAMES, compat_names=False)["encoding"] or "utf-8"
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    if _is_wide(encoding):
        return DecodedFile(data.decode(encoding, "replace").removeprefix(_BYTE_ORDER_MARK), encoding)
    if encoding.startswith("utf-8") or _is_utf8(data):
        return DecodedFile(data.decode("utf-8-sig", "replace"), is_utf8=_is_utf8(data))
    encodings = ["utf-8" if _is_utf8_line(line, encoding) else encoding for line in lines]
    text = "".join(line.decode(each, "replace") for line, each in zip(lines, encodings, strict=True))
    return DecodedFile(text, encoding, is_mixed="utf-8" in encodings or data.startswith(codecs.BOM_UTF8))


def edit_text(data: bytes, change: Callable[[str], str]) -> bytes:
    """Apply `change` to the text of a rule or settings file. Raises Uneditable unless the file is UTF-8."""
    if not decode_file(data).is_utf8:
        raise Uneditable(
            "The file is not UTF-8. Agents read it as UTF-8, so Nido does not edit it. Save it as UTF-8 first."
        )
    return edit_log_text(data, change)


def edit_log_text(data: bytes, change: Callable[[str], str]) -> bytes:
    """Apply `change` to the text of a log in any encoding. A line that does not change keeps its bytes."""
    file = decode_file(data)
    mark = _BYTE_ORDER_MARK.encode(file.encoding if _is_wide(file.encoding) else "utf-8")
    mark = mark if data.startswith(mark) else b""
    text = change(file.text)
    old, new = re.split(_LINE_END, file.text), re.split(_LINE_END, text)
    stored = {}  # each line's own bytes
    if not _is_wide(file.encoding):
        stored = dict(zip(old, re.split(_LINE_END.encode(), data[len(mark) :]), strict=True))

    def encode(lines: list[str], encoding: str) -> bytes:
        return mark + b"".join(stored.get(line) or line.encode(encoding) for line in lines)

    # What replaces a line is written in that line's encoding.
    replaced = stored.keys() - set(new)
    for encoding in ("utf-8", file.encoding) if file.is_mixed else (file.encoding,):
        if any(line.encode(encoding, "replace") != stored[line] for line in replaced):
            continue
        try:
            edited = encode(new, encoding)
        except UnicodeEncodeError as error:
            character, name = error.object[error.start], _NAMES[encoding]
            raise Uneditable(f"The file is {name}, which cannot hold {character!r}. Save it as UTF-8 first.") from None
        if encode(old, encoding) == data and (file.is_utf8 or decode(edited) == text):
            return edited
    raise Uneditable("The file mixes encodings or has damaged characters. Save it as UTF-8 first.")


def _is_wide(encoding: str) -> bool:
    return encoding.startswith(("utf-16", "utf-32"))


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _is_damaged_utf8(data: bytes) -> bool:
    """Say whether most of the non-ASCII text is valid UTF-8. One cut character makes chardet rule UTF-8 out."""
    damaged = data.decode(errors="replace").count("\ufffd")
    return sum(not character.isascii() for character in data.decode(errors="ignore")) > damaged


def _is_utf8_line(line: bytes, other_encoding: str) -> bool:
    """Say whether the line has UTF-8 characters. A short GBK word can look like two-byte UTF-8 by chance."""
    return max(line, default=0) >= (0x80 if other_encoding == "cp1252" else 0xE0) and _is_utf8(line)

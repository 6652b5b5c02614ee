"""The backup file: gzipped JSON lines. A header, then each table's heading and rows, then the number of rows."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import IO, Any

import msgspec

from nido.errors import Refusal

NEWER = "A newer Nido made this backup. Upgrade this one, then restore it."
_FORMAT = 1
_OPENING = b'{"nido_backup":'
_UNREADABLE = (OSError, EOFError, zlib.error, ValueError)

Row = list[Any]


@dataclass(frozen=True)
class Header:
    made: str
    home: str
    migrations: list[tuple[str, str]]


@dataclass(frozen=True)
class Heading:
    table: str
    columns: list[str]
    last_id: int  # the highest ever given out, which may be a deleted row's


def write(file: IO[bytes], header: Header, content: Iterable[Heading | Row]) -> int:
    rows = 0
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file) as packed:
        packed.write(_line({"nido_backup": _FORMAT, **asdict(header)}))
        for item in content:
            rows += isinstance(item, list)
            packed.write(_line(item if isinstance(item, list) else asdict(item)))
        packed.write(_line({"rows": rows}))
    return rows


def is_backup(file: IO[bytes]) -> bool:
    try:
        return _unpacked(file).read(len(_OPENING)) == _OPENING
    except _UNREADABLE:
        return False


def checked_header(file: IO[bytes]) -> Header:
    """Reads to the end, where the checksum is, so that damage is found before the database is touched."""
    if not is_backup(file):
        raise Refusal("This file is not a backup that `nido backup` made, or its beginning is damaged.")
    try:
        lines, rows, last = _unpacked(file), 0, b""
        first = json.loads(lines.readline())
        if first["nido_backup"] != _FORMAT:
            raise Refusal(NEWER)
        for last in lines:
            rows += last.startswith(b"[")
        if last != _line({"rows": rows}):
            raise EOFError
        return msgspec.convert(first, Header)
    except _UNREADABLE:
        raise Refusal("This backup is damaged or cut short. Nothing was restored.") from None


def content(file: IO[bytes]) -> Iterator[Heading | Row]:
    for item in map(json.loads, _unpacked(file)):
        if isinstance(item, list):
            yield item
        elif "table" in item:
            yield Heading(**item)


def _unpacked(file: IO[bytes]) -> gzip.GzipFile:
    file.seek(0)
    return gzip.GzipFile(mode="rb", fileobj=file)


def _line(item: object) -> bytes:
    return json.dumps(item, separators=(",", ":")).encode() + b"\n"

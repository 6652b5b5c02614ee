"""Reading a transcript file from where the last read stopped, in bounded memory."""

import codecs
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import IO
from zlib import crc32

import msgspec
from msgspec import Struct

from nido.formats.problems import Problem
from nido.formats.transcripts.agents import claude, codex
from nido.formats.transcripts.excerpt import Excerpt
from nido.formats.transcripts.recorder import Memory, Recorder, parse_time
from nido.formats.transcripts.records import BadLine, Record, parse_record

MEGABYTE = 1024 * 1024
MAX_LINE_BYTES = 64 * MEGABYTE
MAX_FILE_BYTES = 8 * 1024 * MEGABYTE
MAX_FOREIGN_LINES = 10_000  # a file that shows no known record in so many lines is no transcript
MAX_PROBLEMS = 50
STRETCH_BYTES = 32 * MEGABYTE  # one read; what it yields is stored before the next begins
_SEAL_BYTES = MEGABYTE // 4
_AGENTS = {agent.AGENT: agent for agent in (codex, claude)}


class Bookmark(Struct):
    """Where a read stopped."""

    offset: int = 0
    lines: int = 0
    seal: int = 0  # a checksum of the bytes at both ends of what was read, to notice a rewritten file
    bad_lines: int = 0
    foreign_lines: int = 0  # read before any record showed which agent wrote the file
    problems: list[Problem] = []
    memory: Memory = msgspec.field(default_factory=Memory)


class Reading(Struct):
    excerpt: Excerpt
    bookmark: Bookmark
    problems: list[Problem]  # of the whole file so far
    at_end: bool


class _Stop(Enum):
    END_OF_FILE = auto()
    HALF_WRITTEN_LINE = auto()
    STRETCH_IS_FULL = auto()


def read_transcript(path: Path, bookmark: Bookmark | None = None) -> Reading:
    """Read the next stretch. Raises OSError if the file cannot be read."""
    status = path.stat()
    if status.st_size > MAX_FILE_BYTES:
        too_large = Problem(None, f"larger than the limit of {MAX_FILE_BYTES // MEGABYTE // 1024} GB; not read")
        return Reading(Excerpt(), Bookmark(), [too_large], at_end=True)
    with _open_as_utf8(path) as file:
        if bookmark is None or bookmark.seal != _seal(file, bookmark.offset):
            bookmark = Bookmark()
        recorder = Recorder(bookmark.memory, datetime.fromtimestamp(status.st_mtime, UTC))
        stop = _read_stretch(file, bookmark, recorder)
        bookmark.seal = _seal(file, bookmark.offset)
    problems = list(bookmark.problems)
    if stop is _Stop.HALF_WRITTEN_LINE:
        problems.append(Problem(bookmark.lines + 1, "the last line is incomplete; it is read once it is finished"))
    elif not bookmark.memory.agent and bookmark.foreign_lines:
        problems = [Problem(None, "unknown format: not a Claude Code transcript or a Codex rollout")]
    return Reading(recorder.finish(), bookmark, problems, at_end=stop is not _Stop.STRETCH_IS_FULL)


def peek(path: Path) -> Memory:
    """Read just far enough to learn a transcript's session and working folder."""
    memory = Memory()
    recorder = Recorder(memory, datetime.now(UTC))
    with _open_as_utf8(path) as file:
        for line in islice(iter(lambda: file.readline(MAX_LINE_BYTES), b""), MAX_FOREIGN_LINES):
            with suppress(BadLine, ValueError, RecursionError):
                _follow(parse_record(line), recorder)
            if memory.cwd:
                break
    return memory


def last_activity(path: Path) -> datetime:
    """By its last records, since copying a file makes its modification time say "now"."""
    with _open_as_utf8(path) as file:
        size = file.seek(0, io.SEEK_END)
        for tail in (MEGABYTE // 16, MAX_LINE_BYTES):
            file.seek(max(size - tail, 0))
            times = []
            for line in file:
                with suppress(BadLine):
                    times.append(parse_time(parse_record(line).timestamp))
            if any(times):
                return max(filter(None, times))
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _read_stretch(file: IO[bytes], bookmark: Bookmark, recorder: Recorder) -> _Stop:
    _resume(file, bookmark)
    full = bookmark.offset + STRETCH_BYTES
    while line := file.readline(MAX_LINE_BYTES):
        recorder.line = bookmark.lines + 1
        size = len(line)
        try:
            if size == MAX_LINE_BYTES and not line.endswith(b"\n"):
                size += _skip_rest_of_line(file)
                raise BadLine(f"longer than the limit of {MAX_LINE_BYTES // MEGABYTE} MB")
            record = parse_record(line)
            if record.type != "progress" or not bookmark.memory.agent:  # half of all lines, and nothing in them
                _follow(record, recorder)
        except (BadLine, ValueError, RecursionError) as error:
            if size < MAX_LINE_BYTES and not line.endswith(b"\n") and line.lstrip(b"\0").startswith(b"{"):
                return _Stop.HALF_WRITTEN_LINE  # the bookmark stays before it
            _note_bad_line(bookmark, str(error) if isinstance(error, BadLine) else "a record that cannot be decoded")
        if not bookmark.memory.agent and line.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n"):
            bookmark.foreign_lines += 1
        bookmark.offset += size
        bookmark.lines += 1
        if bookmark.foreign_lines > MAX_FOREIGN_LINES:
            break
        if bookmark.offset >= full:
            return _Stop.STRETCH_IS_FULL
    return _Stop.END_OF_FILE


def _note_bad_line(bookmark: Bookmark, cause: str) -> None:
    bookmark.bad_lines += 1
    if bookmark.bad_lines <= MAX_PROBLEMS:
        bookmark.problems.append(Problem(bookmark.lines + 1, f"{cause}; line skipped"))
    elif bookmark.bad_lines == MAX_PROBLEMS + 1:
        bookmark.problems.append(Problem(bookmark.lines + 1, "from here on, broken lines are skipped and only counted"))


def _follow(record: Record, recorder: Recorder) -> None:
    memory = recorder.memory
    if not memory.agent:
        memory.agent = next((name for name, agent in _AGENTS.items() if agent.recognises(record)), "")
    if memory.agent:
        _AGENTS[memory.agent].follow(record, recorder)


def _resume(file: IO[bytes], bookmark: Bookmark) -> None:
    """Seek to the bookmark. A record may have been read before its line end was written."""
    file.seek(max(bookmark.offset - 1, 0))
    if bookmark.offset and file.read(1) != b"\n":
        following = file.read(2)
        bookmark.offset += 2 if following == b"\r\n" else following.startswith(b"\n")
    file.seek(bookmark.offset)


def _skip_rest_of_line(file: IO[bytes]) -> int:
    skipped = 0
    while piece := file.readline(MEGABYTE):
        skipped += len(piece)
        if piece.endswith(b"\n"):
            break
    return skipped


def _seal(file: IO[bytes], offset: int) -> int:
    size = min(offset, _SEAL_BYTES)
    file.seek(0)
    head = file.read(size)
    file.seek(offset - size)
    return crc32(file.read(size), crc32(head))


@contextmanager
def _open_as_utf8(path: Path) -> Iterator[IO[bytes]]:
    """A file that was saved again as UTF-16, or with bare carriage returns, is read through a converted copy."""
    with io.BufferedReader(io.FileIO(path), MEGABYTE // 4) as file:
        head = file.peek()
        is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not is_utf16 and (b"\n" in head or b"}\r{" not in head):
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            # Latin-1 passes every byte through as it is.
            read_as, write_as = ("utf-16", "utf-8") if is_utf16 else ("latin-1", "latin-1")
            with io.TextIOWrapper(file, read_as, errors="replace") as original:
                while text := original.read(MEGABYTE):
                    copy.write(text.encode(write_as))
            copy.seek(0)
            yield copy

"""Finding transcripts on disk. A conversation in a database has the path `<database file>/<conversation id>`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from nido.formats.locations import walk_files
from nido.formats.transcripts.agent import AgentFormat, StoredConversation
from nido.formats.transcripts.agents import AGENTS

SQLITE_HEADER = b"SQLite format 3\0"


class FileStatus(NamedTuple):
    size: int
    modified_ns: int
    inode: int = 0


def agent_folders() -> list[Path]:
    return [folder for agent in AGENTS for folder in agent.folders()]


def find_transcripts(folder: Path | None = None) -> Iterator[Path]:
    """Yield every agent's transcripts: those in its own folders, or those in the given folder."""
    found = {
        path: agent
        for agent in AGENTS
        for root in ([folder] if folder else agent.folders())
        for path in walk_files(root)
        if any(map(path.match, agent.file_patterns))
    }
    for path, agent in found.items():
        yield from split_database(path) if agent.database else [path]


def has_transcript_name(path: Path) -> bool:
    return any(path.match(pattern) for agent in AGENTS for pattern in agent.file_patterns)


def split_database(path: Path) -> list[Path]:
    """Return a path for each conversation if the file is an agent's database, and otherwise its own path."""
    with suppress(OSError):  # the import says why it cannot be read
        if any(agent.database for agent in AGENTS) and is_database(path):
            return [path / name for name in _list_database(path)[1]]
    return [path]


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def stat_source(path: Path) -> FileStatus:
    """Like `Path.stat`, but also for a conversation in a database."""
    try:
        status = path.stat()
    except NotADirectoryError:
        _, conversation = find_conversation(path)
        return FileStatus(conversation.size, conversation.modified_ns)
    return FileStatus(status.st_size, status.st_mtime_ns, status.st_ino)


def is_in_database(path: Path) -> bool:
    return path.parent.is_file()


def find_conversation(path: Path) -> tuple[AgentFormat, StoredConversation]:
    agent, conversations = _list_database(path.parent)
    if path.name not in conversations:
        raise FileNotFoundError("the database has no such conversation")
    return agent, conversations[path.name]


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the database read-only. Its errors are raised as OSError, like those of any other file."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")  # so that all queries see one state, while the agent goes on writing
            yield connection
    except sqlite3.Error as error:
        raise OSError(str(error)) from None


def _list_database(path: Path) -> tuple[AgentFormat, dict[str, StoredConversation]]:
    # New rows may be only in the write-ahead log.
    files = [each for each in (path, path.with_name(f"{path.name}-wal")) if each.exists()]
    return _list_database_version(path, tuple(map(stat_source, files)))


@lru_cache(maxsize=8)
def _list_database_version(path: Path, version: object) -> tuple[AgentFormat, dict[str, StoredConversation]]:
    with open_database(path) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        for agent in AGENTS:
            if agent.database and agent.database.tables <= tables:
                return agent, {quote(each.id, safe=""): each for each in agent.database.list_conversations(connection)}
    raise OSError("not the database of a known agent")

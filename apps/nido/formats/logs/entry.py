"""The data types for an entry of any Markdown log, and for an edit to an entry."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Literal

from nido.formats.problems import Problem


class EntryKind(StrEnum):
    HEAL = "heal"
    LEARNING = "learning"
    ERROR = "error"
    FEATURE = "feature"
    LEDGER = "ledger"


@dataclass(frozen=True)
class LogEntry:
    """One record of a log. Every text is redacted and has plain line feeds; days are as the author wrote them."""

    kind: EntryKind
    line: int
    heading: str  # without the id
    title: str  # the heading, or the summary where the heading is only a category
    text: str  # the whole entry, as Markdown
    entry_id: str = ""
    status: str = ""
    pattern_key: str = ""
    declared_count: int | None = None
    logged: date | None = None
    first_seen: date | None = None
    last_seen: date | None = None
    summary: str = ""  # what went wrong: Summary, Failure or Symptom
    fix: str = ""  # Prevention, Suggested Action, Suggested Fix or Fix
    rule: str = ""  # one line that the log itself offers: Distilled Rule or Structural fix
    verification: str = ""
    related_files: tuple[str, ...] = ()
    task_id: str = ""
    suggested_destination: str = ""
    confidence: Literal["high", "medium", "low", ""] = ""
    applied_as: Literal["patched", "structured", ""] = ""
    applied_on: date | None = None


@dataclass(frozen=True)
class Log:
    entries: list[LogEntry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_recognised: bool = True  # false if the file is not a log; an empty log is recognised


@dataclass(frozen=True)
class EntryEdit:
    """One entry before and after an edit, from its heading to its last character, with the file's line ends.

    Both texts are stored, so they are redacted. The file keeps its secrets, because only lines that differ are written.
    """

    heading: str
    before: str  # empty for a new entry
    after: str

"""Stored tool calls as the hook would have met them. A conversation is parsed again only when it has changed."""

import posixpath
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Aggregate, Count, Max, Q, QuerySet

from nido.failures.models import Occurrence
from nido.formats.transcripts.excerpt import EDITING_TOOLS, SHELL_TOOLS, TurnKind
from nido.guards.script import EDITORS, Call
from nido.ingest.models import Conversation, Source, ToolCall, ToolFailure, Turn
from nido.repos.models import Repository

LATEST = 300
_KEPT = 1000  # conversations in memory, for all repositories together
_UNKNOWN_ROOT = "/project"


@dataclass(frozen=True, slots=True)
class Moment:
    """A tool call or, with no `call`, the end of a turn."""

    time: datetime
    source_id: int
    line: int
    root: str = ""
    call: Call | None = None
    call_id: int | None = None
    branch: str = ""
    failed: bool = False
    blocked: bool = False
    expired: bool = False  # its arguments are gone, so nothing can be tried on it


class _Memory(msgspec.Struct):
    cwd: str = ""


class _Bookmark(msgspec.Struct):
    memory: _Memory


_parsed: dict[int, tuple[object, list[Moment]]] = {}  # by conversation, with its version; the last used come last
_lock = threading.Lock()


def history(repository: Repository, occurrences: Sequence[Occurrence] = ()) -> dict[int, list[Moment]]:
    """The evidence's own conversations and the latest others, each in order."""
    own = {occurrence.record.conversation_id for occurrence in occurrences if occurrence.record}
    others = Conversation.objects.filter(repository=repository).exclude(pk__in=own).order_by("-started", "-pk")
    wanted = sorted({*own, *others.values_list("pk", flat=True)[:LATEST]})
    versions = _versions(wanted)
    with _lock:
        known = {pk: _parsed[pk][1] for pk in wanted if pk in _parsed and _parsed[pk][0] == versions[pk]}
    known |= _read([pk for pk in wanted if pk not in known])
    with _lock:
        for pk in wanted:
            _parsed.pop(pk, None)
            _parsed[pk] = versions[pk], known[pk]
        for pk in list(_parsed)[: -max(_KEPT, len(wanted))]:
            del _parsed[pk]
    return {pk: known[pk] for pk in wanted if known[pk]}


def _versions(conversations: list[int]) -> dict[int, list[object]]:
    """For each, a value that changes when its rows are added, merged, withdrawn, expired or erased."""
    rows = Count("pk"), Max("pk")
    summaries: list[tuple[QuerySet[Any], tuple[Aggregate, ...]]] = [
        (ToolCall.objects.exclude(arguments={}), rows),
        (ToolCall.objects.all(), rows),
        (ToolFailure.objects.all(), rows),
        (_prompts(), rows),
        (Source.objects.all(), (*rows, Max("read_at"))),
    ]
    versions: dict[int, list[object]] = {pk: [] for pk in conversations}
    for number, (table, figures) in enumerate(summaries):
        for pk, *summary in table.filter(conversation__in=conversations).values_list("conversation").annotate(*figures):
            versions[pk].append((number, summary))
    return versions


def _prompts() -> QuerySet[Turn]:
    """One whose text has expired still ends a turn."""
    return Turn.objects.filter(withdrawn=False, kind__in=[TurnKind.PROMPT, TurnKind.COMMAND])


def _read(conversations: list[int]) -> dict[int, list[Moment]]:
    here = Q(conversation__in=conversations)
    roots = {pk: _folder(bytes(mark)) for pk, mark in Source.objects.filter(here).values_list("pk", "bookmark")}
    failures = dict(ToolFailure.objects.filter(here).values_list("call_identity", "blocked"))
    aged = set(Turn.objects.filter(here, expired=True).values_list("conversation", flat=True).distinct())
    moments: dict[int, list[Moment]] = {pk: [] for pk in conversations}
    place = ("conversation_id", "time", "source_id", "line")
    rows = (
        ToolCall.objects.filter(here)
        .order_by("pk")
        .values_list(*place, "pk", "identity", "tool", "arguments", "branch")
    )
    for conversation, time, source, line, pk, identity, tool, arguments, branch in rows:
        root = roots.get(source) or _UNKNOWN_ROOT
        tool = "Bash" if tool in SHELL_TOOLS else "Edit" if tool in EDITING_TOOLS and tool not in EDITORS else tool
        try:
            call = Call(tool, arguments, posixpath.join(root, str(arguments.get("workdir") or "")).rstrip("/"))
        except RecursionError:
            continue  # the hook would let it through too
        expired = not arguments and (tool == "Bash" or conversation in aged)  # other tools may take no arguments
        outcome = identity in failures, failures.get(identity, False), expired
        moments[conversation].append(Moment(time, source, line, root, call, pk, branch, *outcome))
    for conversation, time, source, line in _prompts().filter(here).values_list(*place):
        moments[conversation].append(Moment(time, source, line))
    for conversation_moments in filter(None, moments.values()):
        conversation_moments.sort(key=lambda moment: (moment.time, moment.line))
        if (last := conversation_moments[-1]).call:
            conversation_moments.append(Moment(last.time, last.source_id, last.line))
    return moments


def _folder(bookmark: bytes) -> str:
    """Where the conversation began, which stands in for the project's root."""
    try:
        return msgspec.msgpack.decode(bookmark, type=_Bookmark).memory.cwd.rstrip("/")
    except msgspec.DecodeError:
        return ""

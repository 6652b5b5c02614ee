"""Storing a stretch of transcript. Doing it twice, or from a copy, changes nothing."""

from dataclasses import asdict
from typing import Any

import msgspec

from nido.formats.transcripts.excerpt import Excerpt
from nido.formats.transcripts.reader import Bookmark, Reading
from nido.ingest.bulk import db_time, insert_new
from nido.ingest.conversations import conversation_for
from nido.ingest.models import Mention, Source, ToolCall, ToolFailure, Turn

_RECORD = ["repository_id", "conversation_id", "source_id", "identity", "time", "line"]
_TURN = ["record_id", "kind", "text", "agent_said", "reply", "thinking", "skill", "branch", "withdrawn"]
_FAILURE = ["record_id", "call_identity", "message", "signature", "failure_class", "blocked"]


def bookmark_of(source: Source) -> Bookmark | None:
    """None means from the start, which is always safe."""
    try:
        return msgspec.msgpack.decode(source.bookmark, type=Bookmark)
    except msgspec.DecodeError:
        return None


def store_reading(source: Source, reading: Reading) -> None:
    """Call inside a transaction that holds the repository's lock, so that the rows and the bookmark move together."""
    excerpt, memory = reading.excerpt, reading.bookmark.memory
    known_turns = _known(Turn, source, [turn.identity for turn in excerpt.turns])
    if memory.started:
        known_failures = _known(ToolFailure, source, [failure.identity for failure in excerpt.failures])
        shared = {row.conversation_id for row in [*known_turns.values(), *known_failures.values()]}
        sessions = memory.sessions or [f"unnamed-{memory.opening}"]
        source.conversation_id = conversation_for(source.repository, sessions, shared, memory.started)

    _note_progress(source, reading)
    _insert(source, excerpt)
    _complete_turns(excerpt, known_turns)


def _note_progress(source: Source, reading: Reading) -> None:
    """All of it comes from the bookmark, so that two imports of one file cannot add up their totals."""
    bookmark = reading.bookmark
    source.format = bookmark.memory.agent or Source.Format.UNKNOWN
    source.bookmark = msgspec.msgpack.encode(bookmark)
    source.lines, source.skipped_lines = bookmark.lines, bookmark.bad_lines
    source.turn_count, source.call_count = bookmark.memory.turn_count, bookmark.memory.call_count
    source.warnings = [asdict(problem) for problem in reading.problems]
    source.save()


def _known(model: type[Turn | ToolFailure], source: Source, identities: list[int]) -> dict[int, Any]:
    rows = model.objects.filter(repository=source.repository_id)
    return {
        row.identity: row
        for start in range(0, len(identities), 500)
        for row in rows.filter(identity__in=identities[start : start + 500])
    }


def _insert(source: Source, excerpt: Excerpt) -> None:
    owners = (source.repository_id, source.conversation_id, source.pk)

    def row(record: Any, fields: list[str], *more: str) -> tuple[Any, ...]:
        values = (getattr(record, field) for field in fields)
        return (*owners, record.identity, db_time(record.time), record.line, *values, *more)

    turns = [row(turn, _TURN, msgspec.json.encode(turn.actions).decode(), "") for turn in excerpt.turns]
    insert_new(Turn, [*_RECORD, *_TURN, "actions", "judged_by"], turns)
    failures = [row(failure, _FAILURE, failure.action.tool, failure.action.target, "") for failure in excerpt.failures]
    insert_new(ToolFailure, [*_RECORD, *_FAILURE, "tool", "target", "judged_by"], failures)
    calls = [(*owners, c.identity, db_time(c.time), c.line, c.tool, c.arguments, c.branch) for c in excerpt.calls]
    insert_new(ToolCall, [*_RECORD, "tool", "arguments", "branch"], calls)
    mentions = [(source.conversation_id, m.entry_id, db_time(m.time), m.among_others) for m in excerpt.mentions]
    insert_new(Mention, ["conversation_id", "entry_id", "time", "among_others"], mentions)


def _complete_turns(excerpt: Excerpt, known: dict[int, Turn]) -> None:
    """A longer copy can add a turn's reply, or show that it was withdrawn. A shorter one takes nothing away."""
    for turn in excerpt.turns:
        if stored := known.get(turn.identity):
            # Forks can answer one turn differently; the greater text wins, so that the order of import cannot matter.
            offered = {field: getattr(turn, field) for field in ("reply", "thinking", "withdrawn")}
            if news := {field: value for field, value in offered.items() if value > getattr(stored, field)}:
                Turn.objects.filter(pk=stored.pk).update(judged_by="", **news)

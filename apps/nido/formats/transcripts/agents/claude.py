"""What Claude Code's records mean."""

from nido.formats.transcripts import authorship
from nido.formats.transcripts.arguments import shorten
from nido.formats.transcripts.excerpt import TurnKind
from nido.formats.transcripts.recorder import Recorder
from nido.formats.transcripts.records import BadLine, Block, Record, load, text_of

AGENT = "claude"
# A file of nothing else is an empty transcript, not an unknown format.
_BOOKKEEPING = frozenset({"summary", "file-history-snapshot"})
_MESSAGES = frozenset({"user", "assistant", "queue-operation", "attachment"})


def recognises(record: Record) -> bool:
    has_message = record.type in _MESSAGES and record.message is not None
    return record.type in _BOOKKEEPING or has_message or bool(record.type and record.session_id)


def follow(record: Record, recorder: Recorder) -> None:
    if record.type not in _MESSAGES:
        return
    if record.message is None and record.type in ("user", "assistant"):
        raise BadLine(f"a record of an unexpected shape: {record.type} with no message")
    _note_place(record, recorder)
    content = record.message.content if record.message else None
    if record.type == "assistant":
        _assistant(record, [Block("text", content)] if isinstance(content, str) else content or [], recorder)
    elif record.type == "user":
        _user(record, content, recorder)
    elif record.type == "queue-operation":
        _queue(record, recorder)
    elif not record.is_sidechain:
        _attachment(record, recorder)


def _note_place(record: Record, recorder: Recorder) -> None:
    memory = recorder.memory
    recorder.in_session(record.session_id)
    if isinstance(record.forked_from, dict):
        recorder.in_session(record.forked_from.get("sessionId"))
    recorder.at(record.timestamp, record.uuid or "")
    if record.cwd and not memory.cwd:
        memory.cwd = shorten(record.cwd, 1000)
    if record.git_branch and record.git_branch != memory.branch:
        memory.branch = shorten(record.git_branch, 200)


def _assistant(record: Record, blocks: list[Block], recorder: Recorder) -> None:
    for block in blocks:
        if block.type == "tool_use":
            arguments = block.input if isinstance(block.input, dict) else {}
            recorder.agent_called(block.id or "", block.name or "", arguments, delegated=bool(record.is_sidechain))
        elif record.is_sidechain or record.is_api_error_message:
            continue
        elif isinstance(block.text, str):
            recorder.agent_replied(block.text)
        elif block.thinking:
            recorder.agent_thought(block.thinking)


def _user(record: Record, content: str | list[Block] | None, recorder: Recorder) -> None:
    results = [block for block in content if block.type == "tool_result"] if isinstance(content, list) else []
    for result in results:
        _tool_result(record, result, recorder)
    if _is_generated(record) or not (raw := text_of(content)):
        return
    if authorship.is_interrupt(raw):
        recorder.memory.interrupted = True
        raw = raw.partition("]")[2]
    heard = authorship.hear(raw)
    if heard.text:
        # Text beside a tool's result was typed while allowing that call.
        kind = TurnKind.QUEUED if results else TurnKind.COMMAND if heard.command else TurnKind.PROMPT
        recorder.person_said(heard.text, kind, parent=record.parent_uuid or "")
    if heard.command:
        recorder.memory.skill = shorten(heard.command, 200)


def _is_generated(record: Record) -> bool:
    origin = record.origin.get("kind") if isinstance(record.origin, dict) else None
    flagged = record.is_meta or record.is_sidechain or record.is_compact_summary or record.plan_content
    return bool(flagged) or origin == "task-notification"


def _tool_result(record: Record, result: Block, recorder: Recorder) -> None:
    call_id = result.tool_use_id or ""
    if result.is_error:
        output = text_of(load(result.content))
        if not authorship.is_refusal(output):
            recorder.call_failed(call_id, output)
        elif reason := authorship.refusal_reason(output):
            recorder.person_said(reason, TurnKind.REFUSAL)
    recorder.call_ended(call_id)


def _queue(record: Record, recorder: Recorder) -> None:
    if record.operation == "enqueue":
        recorder.enqueued(authorship.hear_queued(text_of(record.content)).text)
    elif record.operation == "popAll":
        recorder.queue_taken_back()
    elif record.operation in ("remove", "dequeue"):
        recorder.dequeued()


def _attachment(record: Record, recorder: Recorder) -> None:
    attachment = load(record.attachment)
    if not isinstance(attachment, dict) or attachment.get("type") != "queued_command":
        return
    if attachment.get("commandMode") == "prompt" and (text := authorship.hear(text_of(attachment.get("prompt"))).text):
        recorder.person_said(text, TurnKind.QUEUED)

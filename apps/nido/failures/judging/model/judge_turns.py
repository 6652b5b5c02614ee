"""What the `judge` task shows a model of each turn."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from nido.formats.transcripts.agents import EDITING_TOOLS
from nido.formats.transcripts.arguments import target_of
from nido.ingest.models import ToolCall, Turn
from nido.llm.task import Scope

START_LENGTH, END_LENGTH, CONTEXT_LENGTH = 800, 400, 300
_MAX_EDITED_FILES, _PATH_PARTS = 5, 3


def describe_turns(scope: Scope, turns: Sequence[Turn]) -> Iterator[dict[str, object]]:
    """Yield one JSON object for each turn. Scripts read these, so keys may be added but never renamed."""
    for turn in turns:
        fields = {
            "id": turn.pk,
            "conversation": turn.conversation_id,
            "date": turn.time.astimezone(scope.repository.zone).date().isoformat() if scope.consent >= 2 else None,
            "edited": _edited_files(turn) if scope.consent >= 2 else None,
            "agent_did": [f"{tool} {target}"[:120] for tool, target in turn.actions],
            "agent_said": turn.agent_said[:CONTEXT_LENGTH],
            "how": {
                "refusal": "refusing that tool call",
                "queued": "while the agent worked",
                "answer": "answering that question",
            }.get(turn.kind),
            "person": _start_and_end(turn.text) if scope.consent >= 2 else turn.text[:START_LENGTH],
            "agent_replied": (turn.reply or turn.thinking)[:CONTEXT_LENGTH],
        }
        yield {name: value for name, value in fields.items() if value}


def _start_and_end(text: str) -> str:
    """Leave out the middle of a long message. People often paste first, and say what they want last."""
    return text if len(text) <= START_LENGTH + END_LENGTH else f"{text[:START_LENGTH]} […] {text[-END_LENGTH:]}"


def _edited_files(turn: Turn) -> list[str]:
    """Return the ends of the paths that the agent has edited since the person last spoke, the latest last."""
    earlier = {"conversation": turn.conversation_id, "time__lt": turn.time}
    previous = Turn.objects.filter(**earlier, withdrawn=False).order_by("time").values_list("time", flat=True).last()
    edits = ToolCall.objects.filter(**earlier, tool__in=EDITING_TOOLS)
    latest = (edits.filter(time__gte=previous) if previous else edits).order_by("-time", "-line")[:50]
    paths = (PurePosixPath(target_of(arguments)) for arguments in latest.values_list("arguments", flat=True))
    names = dict.fromkeys("/".join(path.parts[-_PATH_PARTS:]).lstrip("/") for path in paths if path.name)
    return list(names)[:_MAX_EDITED_FILES][::-1]

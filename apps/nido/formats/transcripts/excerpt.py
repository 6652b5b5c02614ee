"""The parts of a transcript that Nido keeps. Every text here is redacted and short."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class TurnKind(StrEnum):
    PROMPT = "prompt"
    QUEUED = "queued"  # typed while the agent worked
    REFUSAL = "refusal"  # the reason given for refusing a tool call
    COMMAND = "command"  # a slash command's arguments


class FailureClass(StrEnum):
    DETERMINISTIC = "deterministic"
    TRANSIENT = "transient"
    SHARED_SERVICE = "shared_service"
    UNKNOWN = "unknown"


class Action(Struct, array_like=True):
    """A tool call as a person would name it: the tool, and its command or file."""

    tool: str
    target: str


class Turn(Struct):
    """Something that a person said, between what the agent had just done and what it answered."""

    identity: int
    time: datetime
    line: int
    record_id: str
    kind: TurnKind
    text: str
    actions: list[Action]
    agent_said: str
    skill: str
    branch: str
    reply: str = ""
    thinking: str = ""
    withdrawn: bool = False  # taken back, sent again, or repeated by a later record


class ToolCall(Struct, array_like=True, gc=False):
    identity: int
    time: datetime
    line: int
    tool: str
    arguments: str  # a JSON object
    branch: str


class ToolFailure(Struct):
    identity: int
    time: datetime
    line: int
    record_id: str
    call_identity: int | None
    action: Action
    message: str
    signature: str
    failure_class: FailureClass
    blocked: bool  # a hook or permission rule stopped the call


class Mention(Struct):
    """The agent wrote a log entry with this id."""

    entry_id: str
    time: datetime
    among_others: bool  # the call wrote several entries, so this one may only have been carried along


class Excerpt(Struct):
    """The records kept from one chunk of a transcript."""

    turns: list[Turn] = []
    calls: list[ToolCall] = []
    failures: list[ToolFailure] = []
    mentions: list[Mention] = []

"""What an agent tells the hook and what the hook answers, in the same form for every agent."""

from nido.formats.shell.command import resolve_path
from nido.formats.shell.parser import ShellLine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]
Guard = Json  # one entry of guards.json

BEFORE_CALL, AFTER_SUCCESS, AFTER_FAILURE, END_OF_TURN = "before call", "after success", "after failure", "end of turn"
# Guards name tools and arguments as Claude Code does, whichever agent makes the call.
SHELL_TOOL = "Bash"
EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")


class Call:
    """One call of a tool."""

    def __init__(self, tool: str, arguments: Json, cwd: str) -> None:
        self.tool, self.arguments = tool, arguments
        self.shell = ShellLine(str(arguments.get("command", "")) if tool == SHELL_TOOL else "", cwd)
        path = arguments.get("file_path") or arguments.get("notebook_path")
        self.path = resolve_path(cwd, str(path)) if path else ""
        self.edited_paths = [self.path] if path and tool in EDIT_TOOLS else []


class Event:
    """One moment at which the hook runs. At the end of a turn, its call is empty."""

    def __init__(self, type: str, call: Call, session_id: str = "") -> None:
        self.type, self.call, self.session_id = type, call, session_id
        self.is_unfinished = bool(call.arguments.get("run_in_background"))  # so its exit status is unknown
        self.was_sent_back = False  # a hook has already refused to let this turn end


class Report:
    """The messages of the guards that fired, by action, and the hook's own errors."""

    def __init__(self, *errors: str) -> None:
        self.messages: dict[str, list[str]] = {"block": [], "ask": [], "warn": []}
        self.errors = list(errors)

"""Running a guard's matcher on example or stored calls, in a simulated project."""

import re

from nido.guards.definitions import KINDS
from nido.guards.hook.events import AFTER_FAILURE, AFTER_SUCCESS, BEFORE_CALL, END_OF_TURN, Call, Event, Guard
from nido.guards.hook.project import Project

_WORKTREE = re.compile(r"^(?:\.claude/|\.)worktrees/[^/]+(?:/|$)")
_NO_CALL = Call("", {}, "")


class Replay(Project):
    """One simulated conversation. Its only files are those that it has edited since its last commit."""

    def __init__(self, guard: Guard, root: str) -> None:
        self.root, self.branch = root, ""
        self._statuses: dict[str, str] = {}  # git's status letters, by path
        self._matcher = KINDS[guard["kind"]].matcher(guard, self, {})

    def start_call(self, call: Call) -> str:
        """Return why the guard would fire before this call, or ""."""
        return self._matcher.handle(Event(BEFORE_CALL, call))

    def finish_call(self, call: Call, *, failed: bool = False) -> None:
        self._matcher.handle(Event(AFTER_FAILURE if failed else AFTER_SUCCESS, call))
        if not failed:
            for path in call.edited_paths:
                self._statuses.setdefault(path, "??" if call.tool == "Write" else " M")
            if any(command.words[:2] == ["git", "commit"] for command in call.shell.commands):
                self._statuses.clear()

    def end_turn(self) -> str:
        """Return why the guard would fire at the end of the turn, or ""."""
        return self._matcher.handle(Event(END_OF_TURN, _NO_CALL))

    def relative_path(self, path: str) -> str | None:
        if not f"{path}/".startswith(f"{self.root}/"):
            return None
        return _WORKTREE.sub("", path[len(self.root) + 1 :]) or "."

    def current_branch(self, cwd: str) -> str:
        return self.branch

    def exists(self, path: str) -> bool:
        return path == self.root or path in self._statuses

    def changed_files(self, cwd: str) -> list[tuple[str, str]]:
        return [(status, path) for path, status in self._statuses.items()] if self.relative_path(cwd) else []

"""Playing calls through the hook's own matcher, with a make-believe checkout in place of the disk."""

import re

from nido.guards import script
from nido.guards.wording import Guard

_WORKTREE = re.compile(r"^(?:\.claude/|\.)worktrees/[^/]+(?:/|$)")


class Replay(script.Project):
    """One session. Its only changed files are those that it has edited since its last commit."""

    def __init__(self, guard: Guard, root: str) -> None:
        self.guard, self.root, self.on_branch = guard, root, ""
        self.memory: Guard = {}
        self.edited: dict[str, str] = {}

    def relative(self, path: str) -> str | None:
        if not f"{path}/".startswith(f"{self.root}/"):
            return None
        return _WORKTREE.sub("", path[len(self.root) + 1 :]) or "."

    def branch(self, cwd: str) -> str:
        return self.on_branch

    def has(self, path: str) -> bool:
        return path == self.root or path in self.edited

    def changes(self, cwd: str) -> list[tuple[str, str]]:
        return [(status, path) for path, status in self.edited.items()] if self.relative(cwd) else []

    def before(self, call: script.Call) -> str:
        """Why the guard would fire, if it would."""
        return script.KINDS[self.guard["kind"]](self.guard, call, self, self.memory)

    def after(self, call: script.Call, *, failed: bool = False) -> None:
        if self.guard["kind"] == "require_check":
            unfinished = bool(call.arguments.get("run_in_background"))
            self.memory = script.after_call(self.guard, call, self, self.memory, failed, unfinished)
        elif self.guard["kind"] == "protect_paths" and not failed:
            for path in call.edited:
                self.edited.setdefault(path, "??" if call.tool == "Write" else " M")
            for command in call.shell.commands:
                if command.words[:2] == ["git", "commit"]:
                    self.edited.clear()

    def end_of_turn(self) -> str:
        return script.at_end_of_turn(self.guard, self.memory)

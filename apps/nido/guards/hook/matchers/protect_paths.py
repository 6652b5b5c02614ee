"""The matcher for `protect_paths`: certain files must not be edited, or not committed."""

import re

from nido.formats.shell.command import Command, resolve_path, wildcard_match
from nido.guards.hook.events import Call
from nido.guards.hook.matchers.base import Matcher
from nido.guards.hook.writes import find_written_paths


class ProtectPathsMatcher(Matcher):
    kind = "protect_paths"

    def before_call(self, call: Call) -> str:
        self.get_list("paths", required=True)  # without paths it would protect every file
        if "edits" in self.guard["against"]:
            written = [path for command in call.shell.commands for path in find_written_paths(command, self.project)]
            if paths := self.find_guarded_paths(call.edited_paths + written):
                return f"This changes {paths[0]}."
        for command in call.shell.commands if "commits" in self.guard["against"] else ():
            if paths := self.find_guarded_paths(self._find_committed_paths(command)):
                return f"This would commit {paths[0]}. If it is staged, unstage it first, in a call of its own."
        return ""

    def _find_committed_paths(self, command: Command) -> list[str]:
        """Return the files that a `git add` would stage, or a `git commit` would commit."""
        if not (is_add := command.matches("git add")) and not command.matches("git commit"):
            return []
        specs = [re.split(r"^:(?:[!^]|\(exclude\))", word) for word in command.operands()[1:]]
        excluded = [resolve_path(command.cwd, spec[1]) for spec in specs if spec[1:]]
        named = [resolve_path(command.cwd, spec[0]) for spec in specs if not spec[1:]]
        all_files = not named and (bool(excluded) or command.matches("git add -A", "git add --all"))
        tracked = command.matches("git commit -a", "git commit --all") or (not specs and command.matches("git add -u"))
        paths = [path for path in named if "*" not in path] if command.matches("git add -f", "git add --force") else []
        for status, path in self.project.changed_files(command.cwd):
            chosen = (all_files or matches_pathspec(path, named)) and not matches_pathspec(path, excluded)
            staged = not is_add and status[0] not in " ?"
            if "D" not in status and (staged or (chosen and is_add) or ((chosen or tracked) and status != "??")):
                paths.append(path)
        return paths


def matches_pathspec(path: str, specs: list[str]) -> bool:
    return any(wildcard_match(path, spec) or path.startswith(spec + "/") for spec in specs)

"""What the matchers of all kinds of guard have in common."""

from nido.formats.shell.command import Command, resolve_path
from nido.guards.hook.events import BEFORE_CALL, END_OF_TURN, Call, Event, Guard, Json
from nido.guards.hook.project import Project, path_matches


class Matcher:
    """Decides when one guard fires. Each kind overrides the methods for the events that it needs."""

    kind: str  # its name in guards.json
    keeps_state = False  # whether `state` is saved from one event of a session to the next

    def __init__(self, guard: Guard, project: Project, state: Json) -> None:
        self.guard, self.project, self.state = guard, project, state

    def handle(self, event: Event) -> str:
        """Return the reason why the guard fires on this event, or "" if it does not."""
        if event.type == BEFORE_CALL:
            return self.before_call(event.call)
        return self.at_end_of_turn(event) if event.type == END_OF_TURN else self.after_call(event)

    def before_call(self, call: Call) -> str:
        return ""

    def after_call(self, event: Event) -> str:
        return ""

    def at_end_of_turn(self, event: Event) -> str:
        return ""

    def get_list(self, field: str, required: bool = False) -> list[str]:
        """Return one of the guard's fields as a list of strings."""
        value = self.guard.get(field) or []
        value = [value] if isinstance(value, str) else value
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value) or (required and not value):
            raise ValueError(f'"{field}" must be a list of strings')
        return value

    def is_exempt(self, path: str) -> bool:
        return path_matches(self.get_list("exempt"), self.project.relative_path(path))

    def find_guarded_paths(self, paths: list[str]) -> list[str]:
        """Return, from the project's root, those paths that match the guard's `paths` and are not exempt."""
        inside = [self.project.relative_path(path) for path in paths if not self.is_exempt(path)]
        return [path for path in inside if path and path_matches(self.get_list("paths") or ["*"], path)]

    def find_command_pattern(self, command: Command) -> str:
        """Return the first of the guard's `commands` that matches, or "" if `unless` or `exempt` excuses it."""
        pattern = next(filter(command.matches, self.get_list("commands", required=True)), "")
        if not pattern or command.matches(*self.get_list("unless")):
            return ""
        paths = [resolve_path(command.cwd, word) for word in command.operands() if word not in pattern.split()]
        return "" if all(map(self.is_exempt, paths or [command.cwd])) else pattern

"""Reading and editing a repository's guards.json, and registering the hook in its settings."""

from collections.abc import Sequence

from nido.formats.encoding import decode
from nido.formats.rulefiles import hooks
from nido.guards.definitions import KINDS
from nido.guards.hook import project
from nido.guards.hook.agents.claude_code import ClaudeCode
from nido.guards.hook.events import Guard
from nido.proposals.change import FileChange

GUARDS = project.GUARDS
SCRIPT = ".claude/hooks/nido_guard.py"
SETTINGS = ".claude/settings.json"
# The script answers in JSON. Without `|| exit 1`, Python's status 2 for a missing file would block every call.
COMMAND = f'python3 -I -S "$CLAUDE_PROJECT_DIR/{SCRIPT}" || exit 1'


def guards_in(text: str) -> list[tuple[int, Guard]]:
    """Return each guard in the text of a guards file, with its line number."""
    text = hooks.or_empty_object(text)
    guards = _find_guard_list(text)
    nodes = guards.children if guards else []
    return [(hooks.line_of(text, node), node.value) for node in nodes if isinstance(node.value, dict)]


def guard_added_by(changed: Sequence[FileChange]) -> Guard:
    """Return the guard that these changes add or alter, or an empty dictionary."""
    for file in (file for file in changed if file.path.endswith("guards.json")):
        before, after = ([guard for _, guard in guards_in(decode(data or b""))] for data in (file.before, file.after))
        return next((guard for guard in after if guard not in before), {})
    return {}


def with_guard(text: str, guard: Guard) -> str:
    """Return the text with the guard added, or put in the place of the guard with the same name."""
    text = hooks.or_empty_object(text)
    if not (guards := _find_guard_list(text)):
        return hooks.appended(text, hooks.parse(text, GUARDS), [guard], "guards")
    if (index := _find_index(guards, guard["name"])) is None:
        return hooks.appended(text, guards, guard)
    old = guards.children[index]
    return text if old.value == guard else hooks.replaced(text, old, guard)


def without_guard(text: str, name: str) -> str:
    guards = _find_guard_list(hooks.or_empty_object(text))
    index = _find_index(guards, name) if guards else None
    return hooks.removed(text, guards, index) if guards and index is not None else text


def with_hook(settings_text: str, guard: Guard) -> str:
    """Return the settings with the hook registered for the events and tools that the guard needs."""
    events = {
        ClaudeCode.event_names[event]: [tool.replace("*", ".*") for tool in tools]
        for event, tools in KINDS[guard["kind"]](guard).hook_events().items()
    }
    return hooks.with_hook(settings_text, COMMAND, events, SETTINGS)


def _find_guard_list(text: str) -> hooks.Node | None:
    guards = hooks.parse(text, GUARDS).get("guards")
    return hooks.expect(text, guards, list, GUARDS) if guards else None


def _find_index(guards: hooks.Node, name: str) -> int | None:
    named = (
        i for i, node in enumerate(guards.children) if isinstance(node.value, dict) and node.value.get("name") == name
    )
    return next(named, None)

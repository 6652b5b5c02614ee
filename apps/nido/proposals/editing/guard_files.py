"""The three files that a repository needs for its guards, and the hook's entry in the settings."""

from collections.abc import Sequence

from nido.formats.encoding import decode
from nido.formats.rulefiles import hooks
from nido.guards.definitions import KINDS
from nido.guards.guards_file import read_guards
from nido.guards.hook.agents.claude_code import ClaudeCode
from nido.guards.hook.events import Guard
from nido.proposals.change import FileChange

SCRIPT = ".claude/hooks/nido_guard.py"
SETTINGS = ".claude/settings.json"
# The script answers in JSON. Without `|| exit 1`, Python's status 2 for a missing file would block every call.
COMMAND = f'python3 -I -S "$CLAUDE_PROJECT_DIR/{SCRIPT}" || exit 1'


def find_added_guard(changed: Sequence[FileChange]) -> Guard:
    """Return the guard that these changes add or alter, or an empty dictionary."""
    for file in (file for file in changed if file.path.endswith("guards.json")):
        before, after = ([guard for _, guard in read_guards(decode(data or b""))] for data in (file.before, file.after))
        return next((guard for guard in after if guard not in before), {})
    return {}


def with_hook(settings_text: str, guard: Guard) -> str:
    """Return the settings with the hook registered for the events and tools that the guard needs."""
    events = {
        ClaudeCode.event_names[event]: [tool.replace("*", ".*") for tool in tools]
        for event, tools in KINDS[guard["kind"]](guard).hook_events().items()
    }
    return hooks.add_hook(settings_text, COMMAND, events, SETTINGS)

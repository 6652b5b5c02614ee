"""Adding a guard to a revision: its entry in guards.json, its hook in the settings, and the script."""

from collections.abc import Sequence

from nido.errors import Refusal
from nido.formats.encoding import decode
from nido.formats.rulefiles import hooks
from nido.guards.definitions import KINDS
from nido.guards.examples import complete_guard, find_problems
from nido.guards.guards_file import read_guards, with_guard
from nido.guards.hook.agents.claude_code import ClaudeCode
from nido.guards.hook.events import Guard
from nido.guards.hook.project import GUARDS
from nido.guards.script import build_script
from nido.proposals.change import FileChange
from nido.proposals.editing.edits import Edits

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


def write_guard(drafted: Guard, edits: Edits) -> str:
    """Add or replace the guard, bring the script up to date, and return the path of the guards file."""
    guard = complete_guard(drafted)
    if problems := find_problems(guard):
        raise Refusal(f"The guard fails its own examples. {problems[0]}")
    before = edits.text(GUARDS)
    written = edits.edit(GUARDS, lambda text: with_guard(text, guard))
    edits.edit(SETTINGS, lambda text: with_hook(text, guard))
    if edits.text(SCRIPT).splitlines() != build_script().splitlines():
        edits.edit(SCRIPT, lambda text: build_script())
    edits.check_changed("The repository already has exactly this guard. Widen it, or pick another destination.")
    if any(other.get("name") == guard["name"] for _, other in read_guards(before)):
        edits.notices.append(f"This replaces the guard named {guard['name']}. To keep both, give it another name.")
    return written

"""Adding a guard to a revision: its entry in guards.json, its hook in the settings, and the script."""

from nido.errors import Refusal
from nido.guards.examples import complete_guard, find_problems
from nido.guards.guards_file import read_guards, with_guard
from nido.guards.hook.events import Guard
from nido.guards.hook.project import GUARDS
from nido.guards.script import build_script
from nido.proposals.editing.edits import Edits
from nido.proposals.editing.guard_files import SCRIPT, SETTINGS, with_hook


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

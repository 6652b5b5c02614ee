"""Adding a guard to a revision: its entry in guards.json, its hook in the settings, and the script."""

from nido.errors import Refusal
from nido.guards.examples import completed, find_problems
from nido.guards.hook.events import Guard
from nido.guards.script import build_script
from nido.proposals.editing import guard_files
from nido.proposals.editing.edits import Edits


def write_guard(drafted: Guard, edits: Edits) -> str:
    """Add or replace the guard, bring the script up to date, and return the path of the guards file."""
    guard = completed(drafted)
    if problems := find_problems(guard):
        raise Refusal(f"The guard fails its own examples. {problems[0]}")
    before = edits.text(guard_files.GUARDS)
    written = edits.edit(guard_files.GUARDS, lambda text: guard_files.with_guard(text, guard))
    edits.edit(guard_files.SETTINGS, lambda text: guard_files.with_hook(text, guard))
    if edits.text(guard_files.SCRIPT).splitlines() != build_script().splitlines():
        edits.edit(guard_files.SCRIPT, lambda text: build_script())
    edits.check_changed("The repository already has exactly this guard. Widen it, or pick another destination.")
    if any(other.get("name") == guard["name"] for _, other in guard_files.guards_in(before)):
        edits.notices.append(f"This replaces the guard named {guard['name']}. To keep both, give it another name.")
    return written

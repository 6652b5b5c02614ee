"""A guard's part of a revision: its data, its registration and the script."""

from nido.errors import Refusal
from nido.guards.examples import completed, failures
from nido.guards.wording import Guard
from nido.proposals.editing import guard_files
from nido.proposals.editing.edits import Edits


def write_guard(drafted: Guard, edits: Edits) -> str:
    guard = completed(drafted)
    if failed := failures(guard):
        raise Refusal(f"The guard fails its own examples. {failed[0]}")
    before = edits.text(guard_files.GUARDS)
    written = edits.edit(guard_files.GUARDS, lambda text: guard_files.with_guard(text, guard))
    edits.edit(guard_files.SETTINGS, lambda text: guard_files.registered(text, guard))
    if edits.text(guard_files.SCRIPT).splitlines() != guard_files.script_text().splitlines():
        edits.edit(guard_files.SCRIPT, lambda text: guard_files.script_text())
    edits.check_changed("The repository already has this very guard. Widen it, or pick another destination.")
    if any(other.get("name") == guard["name"] for _, other in guard_files.guards_in(before)):
        edits.notices.append(f"This replaces the guard named {guard['name']}. To keep both, give it another name.")
    return written

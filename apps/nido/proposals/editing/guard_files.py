"""The three files that put guards to work in a repository."""

from collections.abc import Sequence

from nido import datafiles
from nido.formats.encoding import decode
from nido.formats.rulefiles import hooks
from nido.guards import script
from nido.guards.wording import Guard
from nido.proposals.change import FileChange

GUARDS = script.GUARDS
SCRIPT = ".claude/hooks/nido_guard.py"
SETTINGS = ".claude/settings.json"
# The script decides in JSON. Python's own status 2, for a missing file, would block every call.
COMMAND = f'python3 -I -S "$CLAUDE_PROJECT_DIR/{SCRIPT}" || exit 1'


def script_text() -> str:
    return datafiles.read_text(script.__file__, "script.py")


def guards_in(text: str) -> list[tuple[int, Guard]]:
    text = hooks.or_empty_object(text)
    guards = _list_in(text)
    nodes = guards.children if guards else []
    return [(hooks.line_of(text, node), node.value) for node in nodes if isinstance(node.value, dict)]


def guard_added_by(changed: Sequence[FileChange]) -> Guard:
    for file in (file for file in changed if file.path.endswith("guards.json")):
        before, after = ([guard for _, guard in guards_in(decode(data or b""))] for data in (file.before, file.after))
        return next((guard for guard in after if guard not in before), {})
    return {}


def with_guard(text: str, guard: Guard) -> str:
    text = hooks.or_empty_object(text)
    if not (guards := _list_in(text)):
        return hooks.appended(text, hooks.parse(text, GUARDS), [guard], "guards")
    if (index := _index_of(guards, guard["name"])) is None:
        return hooks.appended(text, guards, guard)
    old = guards.children[index]
    return text if old.value == guard else hooks.replaced(text, old, guard)


def without_guard(text: str, name: str) -> str:
    guards = _list_in(hooks.or_empty_object(text))
    index = _index_of(guards, name) if guards else None
    return hooks.removed(text, guards, index) if guards and index is not None else text


def registered(settings_text: str, guard: Guard) -> str:
    return hooks.with_hook(settings_text, COMMAND, events_of(guard), SETTINGS)


def events_of(guard: Guard) -> dict[str, list[str]]:
    """Only the events and tools that it needs, since each costs a Python start-up."""
    writers = ["Bash", *script.EDITORS]
    if guard["kind"] == "require_argument":
        return {"PreToolUse": [guard["tool"].replace("*", ".*")]}
    if guard["kind"] == "protect_paths" and "edits" in guard["against"]:
        return {"PreToolUse": writers}
    if guard["kind"] != "require_check":
        return {"PreToolUse": ["Bash"]}
    events = {"PreToolUse": ["Bash"]} if "commit" in guard["before"] or "push" in guard["before"] else {}
    events |= {"PostToolUse": writers, "PostToolUseFailure": ["Bash"]}
    return events | ({"Stop": []} if "end of turn" in guard["before"] else {})


def _list_in(text: str) -> hooks.Node | None:
    guards = hooks.parse(text, GUARDS).get("guards")
    return hooks.expect(text, guards, list, GUARDS) if guards else None


def _index_of(guards: hooks.Node, name: str) -> int | None:
    named = (
        i for i, node in enumerate(guards.children) if isinstance(node.value, dict) and node.value.get("name") == name
    )
    return next(named, None)

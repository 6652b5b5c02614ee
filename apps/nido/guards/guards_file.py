"""Reading and editing the text of guards.json. An edit leaves every other byte as it was."""

from nido.formats.rulefiles import hooks
from nido.guards.hook.events import Guard
from nido.guards.hook.project import GUARDS


def read_guards(text: str) -> list[tuple[int, Guard]]:
    """Return each guard in the text of a guards file, with its line number."""
    text = hooks.or_empty_object(text)
    guards = _find_guard_list(text)
    nodes = guards.children if guards else []
    return [(hooks.line_of(text, node), node.value) for node in nodes if isinstance(node.value, dict)]


def with_guard(text: str, guard: Guard) -> str:
    """Return the text with the guard added, or put in the place of the guard with the same name."""
    text = hooks.or_empty_object(text)
    if not (guards := _find_guard_list(text)):
        return hooks.append_value(text, hooks.parse(text, GUARDS), [guard], "guards")
    if (index := _find_index(guards, guard["name"])) is None:
        return hooks.append_value(text, guards, guard)
    old = guards.children[index]
    return text if old.value == guard else hooks.replace_value(text, old, guard)


def without_guard(text: str, name: str) -> str:
    guards = _find_guard_list(hooks.or_empty_object(text))
    index = _find_index(guards, name) if guards else None
    return hooks.remove_item(text, guards, index) if guards and index is not None else text


def _find_guard_list(text: str) -> hooks.Node | None:
    guards = hooks.parse(text, GUARDS).get("guards")
    return hooks.require_type(text, guards, list, GUARDS) if guards else None


def _find_index(guards: hooks.Node, name: str) -> int | None:
    named = (
        i for i, node in enumerate(guards.children) if isinstance(node.value, dict) and node.value.get("name") == name
    )
    return next(named, None)

"""Validating a guard, filling in its defaults and examples, and testing it on those examples."""

import json
import re

from nido.errors import Refusal
from nido.guards.definitions import KINDS, find_kind
from nido.guards.definitions.base import EXEMPT, Example, Field
from nido.guards.hook.events import SHELL_TOOL, Call, Guard
from nido.guards.replay import Replay
from nido.guards.wording import default_message, default_name

ACTIONS = ("block", "ask", "warn")
_STEP_SEPARATOR = " -> "
_ROOT = "/project"


def complete_guard(guard: Guard) -> Guard:
    """Return the guard with its default name, message and examples. Raise Refusal if it is invalid."""
    guard = {"action": ACTIONS[0], **guard}
    if error := _find_error(guard):
        raise Refusal(error)
    whole = {
        "name": guard.get("name") or default_name(guard),
        "kind": guard["kind"],
        "action": guard["action"],
        "message": guard.get("message") or default_message(guard),
    }
    for field in (*KINDS[guard["kind"]].fields, EXEMPT):
        if (value := guard.get(field.name)) not in (None, "", []):
            whole[field.name] = [value] if field.type == "lines" and isinstance(value, str) else value
    custom = find_custom_examples(guard)
    return whole | {"examples": {outcome: built + custom[outcome] for outcome, built in _build_examples(whole).items()}}


def find_problems(guard: Guard) -> list[str]:
    """Return why the guard is invalid, or else a sentence for each of its examples that it fails."""
    if not isinstance(guard, dict):
        return ["A guard must be a JSON object."]
    if error := _find_error(guard) or ("" if guard.get("name") else "The guard has no name."):
        return [error]
    problems = []
    for outcome in ("block", "allow"):
        for example in _get_examples(guard, outcome):
            try:
                if _fires_on_last_step(guard, example) != (outcome == "block"):
                    problems.append(f"It should {outcome} this, and does not: {format_example(example)}")
            except (ValueError, TypeError, AttributeError, RecursionError):
                problems.append(f"This example cannot be read: {format_example(example)}")
    return problems


def find_custom_examples(guard: Guard) -> dict[str, list[Example]]:
    """Return the examples that a person added, under "block" and "allow"."""
    return {
        outcome: [example for example in _get_examples(guard, outcome) if example not in built]
        for outcome, built in _build_examples(guard).items()
    }


def format_example(example: Example) -> str:
    return _STEP_SEPARATOR.join(map(str, example)) if isinstance(example, list) else str(example)


def parse_example(line: str) -> Example:
    return [step.strip() for step in line.split(_STEP_SEPARATOR)] if _STEP_SEPARATOR in line else line


def _build_examples(guard: Guard) -> dict[str, list[Example]]:
    block, allow = kind.build_examples() if (kind := find_kind(guard)) else ([], [])
    return {"block": block, "allow": allow}


def _get_examples(guard: Guard, outcome: str) -> list[Example]:
    examples = guard.get("examples")
    listed = examples.get(outcome) if isinstance(examples, dict) else None
    return listed if isinstance(listed, list) else []


def _fires_on_last_step(guard: Guard, example: Example) -> bool:
    replay, reason = Replay(guard, _ROOT), ""
    for step in [example] if isinstance(example, str) else example:
        verb, _, rest = step.partition(": ")
        if verb == "branch":
            replay.branch, reason = rest, ""
        elif step == "end of turn":
            reason = replay.end_turn()
        else:
            tool, arguments = SHELL_TOOL, {"command": rest if verb == "failed" else step}
            if verb == "edit":
                tool, arguments = "Edit", {"file_path": rest}
            elif verb == "call":
                tool, _, given = rest.partition(" ")
                arguments = json.loads(given or "{}")
            call = Call(tool, arguments, _ROOT)
            reason = replay.start_call(call)
            replay.finish_call(call, failed=verb == "failed")
    return bool(reason)


def _find_error(guard: Guard) -> str:
    if not isinstance(guard.get("kind"), str) or not (kind := find_kind(guard)):
        return "Choose a kind of guard."
    if guard.get("action") not in ACTIONS:
        return "The action must be block, ask or warn."
    name = guard.get("name")
    if name and not (isinstance(name, str) and re.fullmatch(r"[\w.-]{1,64}", name)):
        return "The name may have up to 64 letters, digits, dots and hyphens, and no spaces."
    for field in (*kind.fields, EXEMPT):
        if error := _find_field_error(field, guard.get(field.name)):
            return error
    return kind.find_error()


def _find_field_error(field: Field, value: object) -> str:
    if value in (None, "", []):
        return f"Fill in “{field.label}”." if field.required else ""
    if field.type == "number":
        return "" if type(value) in (int, float) else f"“{field.label}” must be a number."
    if field.type == "choice":
        return "" if value in field.choices else f"“{field.label}” must be one of: {'; '.join(field.choices)}."
    parts = value if field.type == "lines" and isinstance(value, list) else [value]
    return "" if all(isinstance(part, str) and part.strip() for part in parts) else f"“{field.label}” must be text."

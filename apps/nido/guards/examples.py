"""Completing a guard, and holding it to its own examples."""

import json
import re

from nido.errors import Refusal
from nido.guards.kinds import ACTIONS, KINDS, Field, example_line, examples_of, own_examples
from nido.guards.replay import Replay
from nido.guards.samples import Example, generated
from nido.guards.script import Call
from nido.guards.wording import Guard, default_message, default_name, first, items

_ROOT = "/project"
_EXEMPT = Field("exempt", "Exempt paths", "")


def completed(guard: Guard) -> Guard:
    guard = {"action": ACTIONS[0], **guard}
    if problem := _problem(guard):
        raise Refusal(problem)
    whole = {
        "name": guard.get("name") or default_name(guard),
        "kind": guard["kind"],
        "action": guard["action"],
        "message": guard.get("message") or default_message(guard),
    }
    for field in (*KINDS[guard["kind"]].fields, _EXEMPT):
        if (value := guard.get(field.name)) not in (None, "", []):
            whole[field.name] = [value] if field.type == "lines" and isinstance(value, str) else value
    own = own_examples(guard)
    return whole | {"examples": {side: made + own[side] for side, made in generated(whole).items()}}


def failures(guard: Guard) -> list[str]:
    if not isinstance(guard, dict):
        return ["A guard must be a JSON object."]
    if problem := _problem(guard) or ("" if guard.get("name") else "The guard has no name."):
        return [problem]
    found = []
    for side in ("block", "allow"):
        for example in examples_of(guard, side):
            try:
                if _fires(guard, example) != (side == "block"):
                    found.append(f"It should {side} this, and does not: {example_line(example)}")
            except (ValueError, TypeError, AttributeError, RecursionError):
                found.append(f"This example cannot be read: {example_line(example)}")
    return found


def _fires(guard: Guard, example: Example) -> bool:
    """Whether it fires on the last step. Those before only set the scene."""
    session, reason = Replay(guard, _ROOT), ""
    for step in [example] if isinstance(example, str) else example:
        verb, _, rest = step.partition(": ")
        if verb == "branch":
            session.on_branch, reason = rest, ""
        elif step == "end of turn":
            reason = session.end_of_turn()
        else:
            tool, arguments = "Bash", {"command": rest if verb == "failed" else step}
            if verb == "edit":
                tool, arguments = "Edit", {"file_path": rest}
            elif verb == "call":
                tool, _, given = rest.partition(" ")
                arguments = json.loads(given or "{}")
            call = Call(tool, arguments, _ROOT)
            reason = session.before(call)
            session.after(call, failed=verb == "failed")
    return bool(reason)


def _problem(guard: Guard) -> str:
    if not isinstance(guard.get("kind"), str) or guard["kind"] not in KINDS:
        return "Choose a kind of guard."
    if guard.get("action") not in ACTIONS:
        return "The action must be block, ask or warn."
    name = guard.get("name")
    if name and not (isinstance(name, str) and re.fullmatch(r"[\w.-]{1,64}", name)):
        return "The name may have up to 64 letters, digits, dots and hyphens, and no spaces."
    for field in (*KINDS[guard["kind"]].fields, _EXEMPT):
        if problem := _field_problem(field, guard.get(field.name)):
            return problem
    if guard["kind"] == "require_argument":
        return _argument_problem(guard)
    for command in items(guard, "commands") + items(guard, "checks"):
        if re.search(r"[|;&<>]", command):
            return f"Give one command a line, with no pipe, redirection or &&: {command}"
    return ""


def _field_problem(field: Field, value: object) -> str:
    if value in (None, "", []):
        return f"Fill in “{field.label}”." if field.required else ""
    if field.type == "number":
        return "" if type(value) in (int, float) else f"“{field.label}” must be a number."
    if field.type == "choice":
        return "" if value in field.choices else f"“{field.label}” must be one of: {'; '.join(field.choices)}."
    parts = value if field.type == "lines" and isinstance(value, list) else [value]
    return "" if all(isinstance(part, str) and part.strip() for part in parts) else f"“{field.label}” must be text."


def _argument_problem(guard: Guard) -> str:
    bounds = [guard[key] for key in ("minimum", "maximum") if key in guard]
    if not re.fullmatch(r"[\w*-]+", first(guard, "tool")):
        return "Name one tool, in letters, digits, hyphens and underscores; * matches anything."
    if any(type(bound) not in (int, float) for bound in bounds) or bounds != sorted(bounds):
        return "“At least” and “At most” must be numbers, the smaller one first."
    if guard.get("if_missing") == "allow" and not bounds and not guard.get("values"):
        return "This guard would never fire. Require the argument, or give it a bound or allowed values."
    return ""

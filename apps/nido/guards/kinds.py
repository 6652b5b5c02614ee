"""The kinds of guard, their fields, and a guard as the values of a form."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from nido.guards.samples import Example, generated
from nido.guards.wording import Guard, default_message, default_name, describe, first, items

__all__ = ["ACTIONS", "KINDS", "Field", "Guard", "Kind", "describe", "from_form", "to_form"]

ACTIONS = ("block", "ask", "warn")
THEN = " -> "  # between the steps of an example, on one line of a form
_OWN_EXAMPLES = {"block": "must_block", "allow": "must_allow"}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    help: str
    type: Literal["text", "lines", "number", "choice"] = "lines"
    choices: tuple[str, ...] = ()  # the first is the default
    required: bool = False


@dataclass(frozen=True)
class Kind:
    label: str
    fields: tuple[Field, ...]


_COMMANDS = Field(
    "commands", "Commands", "One a line, such as git push --force. * matches within a word.", required=True
)
_UNLESS = Field("unless", "Except", "Forms of the command that are fine, one a line.")
_BEFORE = ("commit", "push", "end of turn", "commit or push", "commit, push or end of turn")

KINDS = {
    "forbid_command": Kind(
        "Forbid a command",
        (
            _COMMANDS,
            Field("replacement", "Replacement", "The command to run instead.", "text"),
            Field("branches", "Only on branches", "One a line. Leave empty for every branch."),
            _UNLESS,
        ),
    ),
    "protect_paths": Kind(
        "Protect paths",
        (
            Field("paths", "Paths", "One a line, as in .gitignore.", required=True),
            Field(
                "against",
                "Against",
                "Edits include writes from the shell.",
                "choice",
                ("edits", "commits", "edits and commits"),
                True,
            ),
        ),
    ),
    "require_text": Kind(
        "Require text in a command",
        (_COMMANDS, Field("text", "Text", "Such as a commit trailer or an option.", "text", required=True), _UNLESS),
    ),
    "require_argument": Kind(
        "Require or bound a tool's argument",
        (
            Field("tool", "Tool", "Such as Bash or mcp__tracker__*.", "text", required=True),
            Field("argument", "Argument", "Its name, such as timeout.", "text", required=True),
            Field(
                "if_missing",
                "If it is left out",
                "Allow it to bound only a value that is given.",
                "choice",
                ("stop", "allow"),
            ),
            Field("minimum", "At least", "For a number.", "number"),
            Field("maximum", "At most", "For a number.", "number"),
            Field("values", "Allowed values", "One a line. * matches anything."),
            Field("commands", "Only for commands", "For Bash: one a line. Leave empty for every call."),
        ),
    ),
    "require_check": Kind(
        "Require a check to pass",
        (
            Field("checks", "Checks", 'One a line; each must pass. Join alternatives with " or ".', required=True),
            Field("before", "Before", "When they must have passed since the last edit.", "choice", _BEFORE, True),
            Field("paths", "Only after edits to", "One a line, as in .gitignore. Leave empty for every file."),
        ),
    ),
}


def from_form(values: Mapping[str, str]) -> Guard:
    """What is wrong is kept as typed, for `examples.completed` to refuse."""

    def typed(name: str) -> str:
        return " ".join(values.get(name, "").split())

    def lines(name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, values.get(name, "").splitlines()))))

    guard: Guard = {"name": typed("name"), "kind": typed("kind"), "action": typed("action") or ACTIONS[0]}
    guard["message"] = typed("message")
    for field in _fields(guard):
        value = typed(field.name) or "".join(field.choices[:1])
        guard[field.name] = (
            lines(field.name) if field.type == "lines" else _number(value) if field.type == "number" else value
        )
    guard["exempt"] = lines("exempt")
    examples = {side: [_example(line) for line in lines(key)] for side, key in _OWN_EXAMPLES.items()}
    if any(examples.values()):
        guard["examples"] = examples
    return {key: value for key, value in guard.items() if value not in ("", [])}


def to_form(guard: Guard) -> dict[str, str]:
    """A name, message or example that only follows from the fields is left blank, so that it keeps following them."""
    names = ["kind", "name", "action", "message", "exempt", *(field.name for field in _fields(guard))]
    values = {name: "\n".join(items(guard, name)) for name in names}
    for name, default in (("name", default_name(guard)), ("message", default_message(guard))):
        if values[name] == default:
            values[name] = ""
    for side, examples in own_examples(guard).items():
        values[_OWN_EXAMPLES[side]] = "\n".join(map(example_line, examples))
    return values


def examples_of(guard: Guard, side: str) -> list[Example]:
    examples = guard.get("examples")
    listed = examples.get(side) if isinstance(examples, dict) else None
    return listed if isinstance(listed, list) else []


def own_examples(guard: Guard) -> dict[str, list[Example]]:
    return {side: [e for e in examples_of(guard, side) if e not in made] for side, made in generated(guard).items()}


def example_line(example: Example) -> str:
    return THEN.join(map(str, example)) if isinstance(example, list) else str(example)


def _fields(guard: Guard) -> tuple[Field, ...]:
    kind = KINDS.get(first(guard, "kind"))
    return kind.fields if kind else ()


def _example(line: str) -> Example:
    return [step.strip() for step in line.split(THEN)] if THEN in line else line


def _number(text: str) -> float | str:
    try:
        number = float(text)
    except ValueError:
        return text
    return text if not math.isfinite(number) else int(number) if number.is_integer() else number

"""The examples that follow from a guard's fields."""

import json
import shlex

from nido.guards.wording import Guard, checks, first, items, moments

Example = str | list[str]
_Sides = tuple[list[Example], list[Example]]

_STEPS = {"commit": "git commit -m Work", "push": "git push", "end of turn": "end of turn"}
_ORDINARY_FILE = "src/ordinary.xyz"


def generated(guard: Guard) -> dict[str, list[Example]]:
    maker = _MAKERS.get(first(guard, "kind"))
    block, allow = maker(guard) if maker else ([], [])
    return {"block": block, "allow": allow}


def _forbid_command(guard: Guard) -> _Sides:
    commands, branch = _commands(guard, "commands"), first(guard, "branches").replace("*", "x")
    block = [*commands, *(f"true && CI=1 {command}" for command in commands[:1])]
    allow = [f"echo {shlex.quote(command)}" for command in commands[:1] if not command.startswith("echo")]
    allow += _commands(guard, "replacement") + _commands(guard, "unless")
    if not branch:
        return [*block], [*allow]
    elsewhere: list[Example] = [["branch: some-other-work", command] for command in commands[:1]]
    return [[f"branch: {branch}", c] for c in block], [*elsewhere, *([f"branch: {branch}", c] for c in allow)]


def _protect_paths(guard: Guard) -> _Sides:
    paths, against = [_path(glob) for glob in items(guard, "paths")], " ".join(items(guard, "against"))
    exempt = [_path(glob) for glob in items(guard, "exempt")]
    block: list[Example] = []
    allow: list[Example] = [f"cat {shlex.quote(path)}" for path in paths[:1]]
    if "edits" in against:
        block += [*(f"edit: {path}" for path in paths), *(f"echo x > {shlex.quote(path)}" for path in paths[:1])]
        allow += [f"edit: {path}" for path in exempt]
    if "commits" in against:
        block += [[f"edit: {path}", "git add -A"] for path in paths]
        block += [[f"edit: {path}", "git commit -am Work"] for path in paths[:1]]
        allow += [[f"edit: {path}", "git add -A"] for path in exempt]
    return block, allow


def _require_text(guard: Guard) -> _Sides:
    commands, text = _commands(guard, "commands"), shlex.quote(first(guard, "text"))
    option = "" if first(guard, "text").startswith("-") else "-m "
    allow = [f"{command} {option if command == 'git commit' else ''}{text}" for command in commands]
    return [*commands], [*allow, *_commands(guard, "unless")]


def _require_argument(guard: Guard) -> _Sides:
    base = {"command": _commands(guard, "commands")[0]} if guard.get("commands") else {}

    def call(*value: object) -> str:
        arguments = base | dict.fromkeys(items(guard, "argument")[: len(value)], *value)
        return f"call: {first(guard, 'tool').replace('*', 'x')} {json.dumps(arguments, ensure_ascii=False)}"

    bounds = [
        (guard[key], step) for key, step in (("minimum", -1), ("maximum", 1)) if isinstance(guard.get(key), int | float)
    ]
    values = [value.replace("*", "x") for value in items(guard, "values")]
    block: list[Example] = [call(bound + step) for bound, step in bounds]
    block += [call("something else")] if values else []
    allow: list[Example] = [call(value) for value in values[:1] or [bound for bound, _ in bounds] or ["x"]]
    (allow if guard.get("if_missing") == "allow" else block).append(call())
    return block, allow


def _require_check(guard: Guard) -> _Sides:
    run = " && ".join(check.replace("*", "") for check in checks(guard))
    edit = f"edit: {_path(first(guard, 'paths')) if guard.get('paths') else _ORDINARY_FILE}"
    gates = [_STEPS[moment] for moment in moments(guard)]
    block: list[Example] = [[edit, gate] for gate in gates]
    allow: list[Example] = []
    for gate in gates[:1]:
        block += [[edit, f"{run} | tail", gate], [edit, f"failed: {run}", gate], [edit, run, edit, gate]]
        allow += [[edit, run, gate], [edit, f"set -o pipefail; {run} | tail", gate]]
        allow += [[f"edit: {_path(glob)}", gate] for glob in items(guard, "exempt")[:1]]
    return block, allow


def _commands(guard: Guard, field: str) -> list[str]:
    return [command.replace("*", "x") for command in items(guard, field)]


def _path(glob: str) -> str:
    """A path that the glob matches."""
    path = glob.removeprefix("./").lstrip("/").replace("**/", "").replace("**", "*")
    return (path + "*" if path.endswith("/") else path).replace("*", "example").replace("?", "x")


_MAKERS = {
    "forbid_command": _forbid_command,
    "protect_paths": _protect_paths,
    "require_text": _require_text,
    "require_argument": _require_argument,
    "require_check": _require_check,
}

"""Putting a guard into words: a sentence for people, a message for the agent, and a name."""

import re
from typing import Any

from nido.guards.rule_templates import spellings

Guard = dict[str, Any]

_MOMENTS = {"commit": "a commit", "push": "a push", "end of turn": "the end of a turn"}
_VERBS = {"block": "Blocks", "ask": "Asks before", "warn": "Warns about"}


def items(guard: Guard, field: str) -> list[str]:
    """Whatever a half-filled form or a hand edit left there, as a list."""
    value = guard.get(field)
    return [str(item) for item in value] if isinstance(value, list) else [] if value in (None, "") else [str(value)]


def first(guard: Guard, field: str) -> str:
    return "".join(items(guard, field)[:1])


def moments(guard: Guard) -> list[str]:
    return [moment for moment in _MOMENTS if moment in " ".join(items(guard, "before"))]


def checks(guard: Guard) -> list[str]:
    """Each check by the first of its alternatives."""
    return [check.split(" or ")[0] for check in items(guard, "checks")]


def distinct_commands(guard: Guard) -> list[str]:
    """Each command by the first of its spellings."""
    distinct: list[str] = []
    for command in items(guard, "commands"):
        if command not in spellings(*distinct):
            distinct.append(command)
    return distinct


def describe(guard: Guard) -> str:
    commands = _code(distinct_commands(guard))
    match guard.get("kind"):
        case "forbid_command":
            instead = f", in favour of {_code(items(guard, 'replacement'))}" if guard.get("replacement") else ""
            what = f"{commands}{_on_branches(guard)}{instead}"
        case "protect_paths":
            against = " ".join(items(guard, "against"))
            what = f"{_joined([v for k, v in (('edits', 'editing'), ('commits', 'committing')) if k in against])} "
            what += _code(items(guard, "paths"))
        case "require_text":
            what = f"{commands} without {_code(items(guard, 'text'))}"
        case "require_argument":
            what = f"{_calls(guard)} unless {_demand(guard)}"
        case "require_check":
            names = checks(guard)
            what = f"{_joined([_MOMENTS[moment] for moment in moments(guard)])} unless {_code(names, 'and')} "
            what += f"{'have' if len(names) > 1 else 'has'} passed since the last edit"
        case _:
            return "A guard of an unknown kind."
    exempt = f" (exempt: {_code(items(guard, 'exempt'), 'and')})" if guard.get("exempt") else ""
    return f"{_VERBS.get(first(guard, 'action'), 'Blocks')} {what}{exempt}."


def default_message(guard: Guard) -> str:
    commands = _code(distinct_commands(guard))
    match guard.get("kind"):
        case "forbid_command":
            instead = "Work on another branch." if guard.get("branches") else "Find another way, or ask the user."
            if guard.get("replacement"):
                instead = f"Use {_code(items(guard, 'replacement'))} instead."
            return f"Do not run {commands}{_on_branches(guard)}. {instead}"
        case "protect_paths":
            paths = _code(items(guard, "paths"))
            if guard.get("against") == "commits":
                return f"Keep {paths} out of commits: add the other files by name."
            return f"Leave {paths} unchanged. Make the change elsewhere, or ask the user."
        case "require_text":
            return f"Run {commands} again with {_code(items(guard, 'text'))} in it."
        case "require_argument":
            return f"In {_calls(guard)}, make sure that {_demand(guard)}."
        case "require_check":
            before = _joined([_MOMENTS[moment] for moment in moments(guard)])
            return f"After your last edit and before {before}, run {_code(checks(guard), 'and')} and fix what fails."
    return ""


def default_name(guard: Guard) -> str:
    branch = first(guard, "branches")
    words = {
        "forbid_command": f"no {first(guard, 'commands')} {branch and 'on'} {branch}",
        "protect_paths": f"no {first(guard, 'against')} {first(guard, 'paths')}",
        "require_text": f"{first(guard, 'commands')} with {first(guard, 'text')}",
        "require_argument": f"{first(guard, 'tool')} {first(guard, 'commands')} needs {first(guard, 'argument')}",
        "require_check": f"pass {''.join(checks(guard)[:1])}",
    }.get(first(guard, "kind"), "")
    return "-".join(re.findall(r"[^\W_]+", words.lower()))[:64].rstrip("-")


def _on_branches(guard: Guard) -> str:
    return f" on {_joined(items(guard, 'branches'))}" if guard.get("branches") else ""


def _calls(guard: Guard) -> str:
    running = f" that runs {_code(items(guard, 'commands'))}" if guard.get("commands") else ""
    return f"a call of {first(guard, 'tool') or '…'}{running}"


def _demand(guard: Guard) -> str:
    bounds = [f"{word} {guard[key]}" for key, word in (("minimum", "at least"), ("maximum", "at most")) if key in guard]
    bounds += [_code(items(guard, "values"))] if guard.get("values") else []
    optional = ", if given," if guard.get("if_missing") == "allow" else ""
    return f"{_code(items(guard, 'argument'))}{optional} is {' and '.join(bounds) or 'given'}"


def _code(words: list[str], conjunction: str = "or") -> str:
    return _joined([f"`{word}`" for word in words], conjunction)


def _joined(words: list[str], conjunction: str = "or") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words) or "…"

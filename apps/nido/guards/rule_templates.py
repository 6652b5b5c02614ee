"""Matching the wording of a rule against the templates in `rule_templates.toml`."""

import re
from functools import cache
from typing import Any

from nido import datafiles

_MAX_RULE_LENGTH = 240


@cache
def load_templates() -> dict[str, Any]:
    return datafiles.read_toml(__file__, "rule_templates.toml")


def match_rule(rule: str) -> tuple[str, dict[str, str]]:
    """Return the name of the template that matches the whole rule and the captured parts, or `("", {})`."""
    rule = " ".join(rule.replace("’", "'").split()).rstrip(".。!！")
    for name, template in _compile_templates() if len(rule) <= _MAX_RULE_LENGTH else ():
        if found := template.fullmatch(rule):
            return name, {part: text for part, text in found.groupdict().items() if text}
    return "", {}


def contains(pattern: str, text: str) -> bool:
    return bool(compile_pattern(pattern).search(text))


def split_list(phrase: str) -> list[str]:
    """Return the commands or paths of a phrase such as "a, b or c", each with its backquotes if it had them."""
    parts = re.split(r"(`[^`]+`)|,? (?:or|and) |, |や|、|と|或者?|和", phrase)
    return [part.strip() for part in parts if part and part.strip()]


def with_aliases(*commands: str) -> list[str]:
    """Return the commands, followed by the other ways to write them."""
    found = list(commands)
    for group in load_templates()["aliases"]:
        found += [new for command in found for old in group for new in _apply_aliases(command, old, group)]
    return list(dict.fromkeys(found))


def _apply_aliases(command: str, old: str, group: list[str]) -> list[str]:
    """Return the command with `old` replaced by each alias of the group, or nothing if it does not use `old`."""
    given, (*head, last) = command.split(), old.split()
    rest = given[len(head) :]
    if given[: len(head)] != head or last not in (rest if last.startswith("-") else rest[:1]):
        return []
    if last.startswith("-"):  # an option keeps its place, wherever that is
        return [" ".join(new.split()[-1] if word == last else word for word in given) for new in group]
    return [" ".join([new, *rest[1:]]) for new in group]


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    # ASCII, so that \w stops at the Japanese or Chinese around a command.
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


@cache
def _compile_templates() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (name, compile_pattern(_expand_parts(source)))
        for name, sources in load_templates()["templates"].items()
        for source in sources
    ]


def _expand_parts(source: str) -> str:
    def part(found: re.Match[str]) -> str:
        return f"(?{f'P<{found[2]}>' if found[2] else ':'}{_expand_parts(load_templates()['parts'][found[1]])})"

    return re.sub(r"(?<!\?P)<(\w+)(?::(\w+))?>", part, source)

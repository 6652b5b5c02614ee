"""Reading a rule by the templates of `rule_templates.toml`."""

import re
from functools import cache
from typing import Any

from nido import datafiles

_MAX_RULE = 240


@cache
def words() -> dict[str, Any]:
    return datafiles.read_toml(__file__, "rule_templates.toml")


def reading(rule: str) -> tuple[str, dict[str, str]]:
    """The name of the template that fits the whole rule, and its slots; "" if none does."""
    rule = " ".join(rule.replace("’", "'").split()).rstrip(".。!！")
    for name, template in _templates() if len(rule) <= _MAX_RULE else ():
        if found := template.fullmatch(rule):
            return name, {slot: text for slot, text in found.groupdict().items() if text}
    return "", {}


def says(pattern: str, text: str) -> bool:
    return bool(compiled(pattern).search(text))


def listed(slot: str) -> list[str]:
    """The commands or paths of a slot, each with its backquotes if it had them."""
    parts = re.split(r"(`[^`]+`)|,? (?:or|and) |, |や|、|と|或者?|和", slot)
    return [part.strip() for part in parts if part and part.strip()]


def spellings(*commands: str) -> list[str]:
    """The commands, and then the other ways to write them."""
    found = list(commands)
    for group in words()["aliases"]:
        found += [new for command in found for old in group for new in _respelled(command, old, group)]
    return list(dict.fromkeys(found))


def _respelled(command: str, old: str, group: list[str]) -> list[str]:
    given, (*head, last) = command.split(), old.split()
    rest = given[len(head) :]
    if given[: len(head)] != head or last not in (rest if last.startswith("-") else rest[:1]):
        return []
    if last.startswith("-"):  # an option keeps its place, wherever that is
        return [" ".join(new.split()[-1] if word == last else word for word in given) for new in group]
    return [" ".join([new, *rest[1:]]) for new in group]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    # ASCII, so that \w stops at the Japanese or Chinese around a command.
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


@cache
def _templates() -> list[tuple[str, re.Pattern[str]]]:
    return [(name, compiled(_expanded(source))) for name, sources in words()["templates"].items() for source in sources]


def _expanded(source: str) -> str:
    def part(found: re.Match[str]) -> str:
        return f"(?{f'P<{found[2]}>' if found[2] else ':'}{_expanded(words()['parts'][found[1]])})"

    return re.sub(r"(?<!\?P)<(\w+)(?::(\w+))?>", part, source)

"""Loading the word lists in words.toml."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nido import datafiles

_DATA = datafiles.read_toml(__file__, "words.toml")
COMMANDS: dict[str, list[str]] = {
    name: [entry.strip() for entry in entries.split(",")] for name, entries in _DATA["commands"].items()
}
OPERANDS: dict[str, str] = {command: name for name, commands in _DATA["operands"].items() for command in commands}
CLOSED_STATUSES: list[str] = _DATA["requests"]["closed"]


@dataclass(frozen=True)
class Purpose:
    """What a step does and when it is needed, for steps whose name has one of `words`."""

    words: str
    does: str
    when: str = ""

    def matches(self, name: Sequence[str]) -> bool:
        name_words = {*name, *re.split(r"[\W_]+", " ".join(name))}
        return any(set(keywords.split("+")) <= name_words for keywords in self.words.split())


PURPOSES = [Purpose(**purpose) for purpose in _DATA["purposes"]]

"""The lists of words.toml."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nido import datafiles

_DATA = datafiles.read_toml(__file__, "words.toml")
COMMANDS: dict[str, list[str]] = {
    name: [entry.strip() for entry in entries.split(",")] for name, entries in _DATA["commands"].items()
}
OPERANDS: dict[str, str] = {command: name for name, commands in _DATA["operands"].items() for command in commands}
SETTLED: list[str] = _DATA["requests"]["settled"]


@dataclass(frozen=True)
class Purpose:
    words: str
    does: str
    when: str = ""

    def fits(self, name: Sequence[str]) -> bool:
        said = {*name, *re.split(r"[\W_]+", " ".join(name))}
        return any(set(cue.split("+")) <= said for cue in self.words.split())


PURPOSES = [Purpose(**purpose) for purpose in _DATA["purposes"]]

"""The words and patterns of `words.toml`, ready for use."""

import re

from nido import datafiles

_WORDS = datafiles.read_toml(__file__, "words.toml")

COMMON = frozenset(_WORDS["common"].split())
TELLING = [re.compile(each) for each in _WORDS["output"]["telling"]]
_PATTERNS = {
    name: [re.compile(each, re.MULTILINE) for each in patterns]
    for table in ("output", "files", "source")
    for name, patterns in _WORDS[table].items()
}


def has(name: str, text: str) -> bool:
    return any(pattern.search(text) for pattern in _PATTERNS[name])


def found(name: str, text: str) -> list[re.Match[str]]:
    return [match for pattern in _PATTERNS[name] for match in pattern.finditer(text)]

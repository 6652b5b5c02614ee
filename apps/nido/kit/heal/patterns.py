"""The word list and the named regular expressions of `patterns.toml`, compiled."""

import re

from nido import datafiles

_DATA = datafiles.read_toml(__file__, "patterns.toml")

COMMON_WORDS = frozenset(_DATA["common"].split())
MAIN_ERROR_PATTERNS = [re.compile(each) for each in _DATA["output"]["main_error"]]
_PATTERNS = {
    name: [re.compile(each, re.MULTILINE) for each in patterns]
    for table in ("output", "files", "source")
    for name, patterns in _DATA[table].items()
}


def has_match(name: str, text: str) -> bool:
    return any(pattern.search(text) for pattern in _PATTERNS[name])


def find_all(name: str, text: str) -> list[re.Match[str]]:
    return [match for pattern in _PATTERNS[name] for match in pattern.finditer(text)]

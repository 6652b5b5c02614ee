"""The words and patterns of `proof_words.toml`, ready for use."""

import re

from nido import datafiles
from nido.formats.logs.vocabulary import to_half_width

_WORDS = datafiles.read_toml(__file__, "proof_words.toml")
_NEARBY = 80

SUCCESS_STATUSES = frozenset(_WORDS["claims"])
PROGRAMS = frozenset(_WORDS["programs"].split())
LAUNCHERS = frozenset(_WORDS["launchers"])
INCIDENTAL = frozenset(_WORDS["incidental"])
LESSER_FLAGS = frozenset(_WORDS["lesser_flags"])
FILTER_FLAGS = frozenset(_WORDS["filter_flags"])
# ASCII, or there would be no word boundary between a Chinese character and the English beside it.
PATTERNS = {name: re.compile("|".join(each), re.IGNORECASE | re.ASCII) for name, each in _WORDS["patterns"].items()}


def is_placeholder(text: str) -> bool:
    return bool(re.search(PATTERNS["placeholder"].pattern, to_half_width(text), re.IGNORECASE))


def find_phrases(name: str, text: str) -> list[str]:
    """Return the words that match the named pattern, except where the text denies them."""
    text = to_half_width(text).replace("’", "'")
    return [
        match[0]
        for match in PATTERNS[name].finditer(text)
        if not PATTERNS["denial_before"].search(text, max(match.start() - _NEARBY, 0), match.start())
        and not PATTERNS["denial_after"].match(text[match.end() : match.end() + _NEARBY])
    ]

"""The labels and words of `vocabulary.toml`, ready for look-up."""

import re
import unicodedata

from nido import datafiles

_WORDS = datafiles.read_toml(__file__, "vocabulary.toml")


def narrow(text: str) -> str:
    """Full-width letters, digits and punctuation as their ASCII forms."""
    return unicodedata.normalize("NFKC", text)


def fold(text: str) -> str:
    """Only the letters and digits, so that `Pattern-Key`, `**pattern key**` and `📌 Pattern_Key` are one label."""
    return re.sub(r"[\W_]+", "", narrow(text).casefold())


def _by_spelling(table: dict[str, list[str]]) -> dict[str, str]:
    return {fold(spelling): meaning for meaning, spellings in table.items() for spelling in spellings}


FIELDS = _by_spelling(_WORDS["fields"])
SECTIONS = _by_spelling(_WORDS["sections"])
SKILL_REVIEW_FIELDS = _by_spelling(_WORDS["skill_review"])
STATUSES = _by_spelling(_WORDS["statuses"])
CONFIDENCES = _by_spelling(_WORDS["confidences"])
ID_PREFIXES = _by_spelling(_WORDS["id_prefixes"])
FILE_NAMES = _by_spelling(_WORDS["file_names"])
LEDGER_LABELS: dict[str, dict[str, list[str]]] = _WORDS["ledger"]
LEDGER_FIELDS = _by_spelling(LEDGER_LABELS["en"]) | _by_spelling(LEDGER_LABELS["ja"])
CATEGORIES = frozenset(map(fold, _WORDS["categories"]))
NOTHING = frozenset(map(fold, _WORDS["nothing"])) | {"ー"}
GUIDE_HEADINGS: list[str] = _WORDS["guide_headings"]
EMPTY_NOTES: list[str] = _WORDS["empty_notes"]
INTRODUCTION_WORDS: list[str] = _WORDS["introduction_words"]
LESSON_WORDS: list[str] = _WORDS["lesson_words"]
LEDGER_TITLES: list[str] = _WORDS["ledger_titles"]
UNDECIDED: tuple[str, ...] = tuple(map(fold, _WORDS["undecided"]))
MONTHS: list[str] = _WORDS["months"]


def mentions(text: str, phrases: list[str]) -> bool:
    lower = narrow(text).lower()
    return any(phrase in lower for phrase in phrases)


def sections_named(heading: str) -> list[str]:
    """A heading may merge sections or translate one: `Cause & Fix`, `Summary (摘要)`."""
    if whole := SECTIONS.get(fold(heading)):
        return [whole]
    parts = re.split(r"[/&+,(·・与和]| and | - ", narrow(heading[:100]))
    return [SECTIONS[part] for part in map(fold, parts) if part in SECTIONS]

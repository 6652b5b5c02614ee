"""The labels and words of `vocabulary.toml`, ready for look-up."""

import re
import unicodedata

from nido import datafiles

_WORDS = datafiles.read_toml(__file__, "vocabulary.toml")


def to_half_width(text: str) -> str:
    """Convert full-width letters, digits and punctuation to their ASCII forms."""
    return unicodedata.normalize("NFKC", text)


def normalise_label(text: str) -> str:
    """Return only the letters and digits, in lower case, so that `Pattern-Key` and `**pattern key**` are equal."""
    return re.sub(r"[\W_]+", "", to_half_width(text).casefold())


def _by_spelling(table: dict[str, list[str]]) -> dict[str, str]:
    return {normalise_label(spelling): meaning for meaning, spellings in table.items() for spelling in spellings}


FIELDS = _by_spelling(_WORDS["fields"])
SECTIONS = _by_spelling(_WORDS["sections"])
SKILL_REVIEW_FIELDS = _by_spelling(_WORDS["skill_review"])
STATUSES = _by_spelling(_WORDS["statuses"])
CONFIDENCES = _by_spelling(_WORDS["confidences"])
ID_PREFIXES = _by_spelling(_WORDS["id_prefixes"])
FILE_NAMES = _by_spelling(_WORDS["file_names"])
LEDGER_LABELS: dict[str, dict[str, list[str]]] = _WORDS["ledger"]
LEDGER_FIELDS = _by_spelling(LEDGER_LABELS["en"]) | _by_spelling(LEDGER_LABELS["ja"])
CATEGORIES = frozenset(map(normalise_label, _WORDS["categories"]))
EMPTY_VALUES = frozenset(map(normalise_label, _WORDS["nothing"])) | {"ー"}
GUIDE_HEADINGS: list[str] = _WORDS["guide_headings"]
EMPTY_NOTES: list[str] = _WORDS["empty_notes"]
INTRODUCTION_WORDS: list[str] = _WORDS["introduction_words"]
LESSON_WORDS: list[str] = _WORDS["lesson_words"]
LEDGER_TITLES: list[str] = _WORDS["ledger_titles"]
UNDECIDED: tuple[str, ...] = tuple(map(normalise_label, _WORDS["undecided"]))
MONTHS: list[str] = _WORDS["months"]
PATTERNS = {name: re.compile(pattern) for name, pattern in _WORDS["patterns"].items()}


def to_words(text: str) -> str:
    """Return the words of a short text in lower case, with one space between them."""
    return " ".join(re.findall(r"[^\W_]+", to_half_width(text[:300]).lower()))


def count_words(text: str) -> int:
    """Count the words of a short text. Two Chinese or Japanese characters count as one word, and numbers as none."""
    return len(re.findall(r"[぀-鿿]{1,2}|[^\s\d぀-鿿]+", to_words(text)))


def contains_any(text: str, phrases: list[str]) -> bool:
    lower = to_half_width(text).lower()
    return any(phrase in lower for phrase in phrases)


def section_names_in(heading: str) -> list[str]:
    """Return the standard sections that a heading names. It may name several, as `Cause & Fix` does."""
    if whole := SECTIONS.get(normalise_label(heading)):
        return [whole]
    parts = re.split(r"[/&+,(·・与和]| and | - ", to_half_width(heading[:100]))
    return [SECTIONS[part] for part in map(normalise_label, parts) if part in SECTIONS]

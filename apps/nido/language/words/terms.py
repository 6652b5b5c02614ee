"""Reduce a clause to its content words, with inflections and synonyms normalised."""

import re
from functools import cache

from nido.language.words.detection import Language
from nido.language.words.lexicon import Lexicon, lexicon

# Paths, file names and options stay whole; snake_case and kebab-case fall into their words.
_TOKEN = re.compile(
    r"(?P<name>--[a-z][a-z0-9-]*|[a-z0-9_-]*+(?:[./][a-z0-9_-]+)+)"
    r"|(?P<word>[a-z0-9à-ÿа-я]+[+#]*)|(?P<katakana>[ァ-ヺー]{2,})|(?P<han>[一-鿿]+)"
)
_LONG_NAME = re.compile(r"[a-z0-9_./-]{120,}")


def find_terms(clause: str, words: Lexicon) -> set[str]:
    """Return the terms of a clause, which must be in lower case."""
    if words.language != "en":
        clause = _known_words(words.language).sub(lambda word: f" {words.synonyms.get(word[0], '')} ", clause)
    terms: set[str] = set()
    for token in _TOKEN.finditer(_LONG_NAME.sub(" ", clause)):
        text = token[0]
        if token.lastgroup == "word":
            terms.add(_english_term(text))
        elif token.lastgroup == "han" and words.language == "zh":
            # Chinese marks no word boundaries; overlapping pairs stand in for words.
            terms.update(text[start : start + 2] for start in range(max(1, len(text) - 1)))
        else:
            terms.add(text.rstrip("ー"))
    return terms - {""}


@cache
def _known_words(language: Language) -> re.Pattern[str]:
    words = lexicon(language)
    return re.compile("|".join(sorted([*words.synonyms, *words.stop_words], key=len, reverse=True)))


def _english_term(word: str) -> str:
    english = lexicon("en")
    if word in english.stop_words:
        return ""
    base = english.base_forms.get(word) or _singular(word)
    return "" if base in english.stop_words else english.synonyms.get(base, base)


def _singular(word: str) -> str:
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is", "tps")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "shes", "nches", "tches")) else word[:-1]

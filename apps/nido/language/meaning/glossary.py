"""Put the terms of a gist into common English ones, so that rules can be compared term by term across languages."""

from functools import cache

from nido import datafiles
from nido.language.words.similarity import Gist


def translated(text: Gist) -> Gist:
    wanted = _translated(text.wanted)
    return Gist(wanted, _translated(text.avoided) - wanted, _translated(text.later))


def _translated(terms: frozenset[str]) -> frozenset[str]:
    english = _english()
    known = {term for term in terms if term in english}
    known |= {word for word, pairs in _long_words().items() if pairs <= terms}
    # Chinese comes as overlapping pairs of characters; one that straddles a known word is no word.
    explained = set("".join(word for word in known if not word.isascii()))
    unknown = {term for term in terms - known if not (_is_pair(term) and explained & set(term))}
    return frozenset(unknown | {english[word] for word in known}) - {""}


def _is_pair(term: str) -> bool:
    return len(term) == 2 and all("一" <= character <= "鿿" for character in term)


@cache
def _english() -> dict[str, str]:
    data = datafiles.read_toml(__file__, "glossary.toml")
    return {word: term for term, words in data.items() for word in words.split()}


@cache
def _long_words() -> dict[str, set[str]]:
    pairs = {word: {word[start : start + 2] for start in range(len(word) - 1)} for word in _english() if len(word) > 2}
    return {word: parts for word, parts in pairs.items() if all(map(_is_pair, parts))}

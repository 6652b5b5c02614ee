"""Decide whether two pieces of evidence are one behaviour. A false merge is worse than a false split.

An embedding sees the topic, but neither the direction nor the object: "before" and "after", or Python 3.11 and 3.12,
have a cosine above 0.9. So a cosine alone only ever offers a merge, and the terms must agree for one to be made.
"""

import re
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import sqrt
from typing import Literal

from nido.language.meaning.glossary import translated
from nido.language.meaning.habits import habit_in
from nido.language.words.prose import own_words
from nido.language.words.similarity import Gist, gist, likeness, opposed

NEAR = 0.45

_SAME_RULE, _SAME_TRANSLATED = 0.8, 0.85
# For entries: the cosine plus the share of common terms.
_SAME_ENTRY, _TWIN_ENTRY = 1.08, 0.7
# With fewer terms than this in common, or with no more than this of its own on each side, the difference is the point.
_COMMON_TERMS, _SWAPPED_TERMS = 3, 2
_TWIN_SHARE, _CONFLICT_SHARE = 0.4, 0.5
_HABIT_STRENGTH = 0.75
_SLUG_BREAK = re.compile(r"[_-]")


@dataclass(frozen=True)
class Subject:
    """The wordings are a rule; a person's complaint and the agent's reply; or an entry's title, summary and rule."""

    kind: Literal["rule", "complaint", "entry"]
    wordings: tuple[str, ...]


class Relation(Enum):
    SAME = "same"  # join them
    TWIN = "twin"  # offer the merge to a person
    CONFLICT = "conflict"  # opposite rules
    NONE = "none"


@dataclass(frozen=True)
class Resemblance:
    relation: Relation
    strength: float = 0.0


@dataclass(frozen=True)
class _Reading:
    gists: tuple[Gist, ...]
    in_english: tuple[Gist, ...]
    terms: frozenset[str]
    habit: str


def text_to_embed(subject: Subject) -> str:
    if subject.kind == "complaint" and subject.wordings:
        said = own_words(subject.wordings[0])
        # The habit leads, so that its complaints are each other's neighbours, and near the rules that answer them.
        return f"{_read(subject).habit} {said.unmask(said.masked).strip() or subject.wordings[0]}".strip()
    return ". ".join(map(_spelt_out, subject.wordings))


def resemble(a: Subject, b: Subject, cosine: float | None) -> Resemblance:
    """`cosine` is that of the two `text_to_embed`, or None where there is no embedding."""
    ours, theirs = _read(a), _read(b)
    as_written = [(x, y) for x in ours.gists for y in theirs.gists]
    in_english = [(x, y) for x in ours.in_english for y in theirs.in_english]
    # Entries that give the same rule agree, however their titles name the failure ("no env file", "missing env file").
    if a.kind == b.kind == "entry" and len(a.wordings) == len(b.wordings) == 3 and a.wordings[2] == b.wordings[2]:
        return Resemblance(Relation.SAME, 1.0)
    if any(_contradicts(x, y) for x, y in as_written):
        return Resemblance(Relation.CONFLICT, 1.0)
    if strength := max((likeness(x, y) for x, y in as_written), default=0.0):
        return Resemblance(Relation.SAME, strength)
    if any(_contradicts(x, y) for x, y in in_english):
        return Resemblance(Relation.CONFLICT, 1.0)

    closeness = min(max(cosine or 0.0, 0.0), 1.0)
    share = _share(ours.terms, theirs.terms)
    kinds = {a.kind, b.kind}
    same_habit = bool(ours.habit) and ours.habit == theirs.habit
    if same_habit and kinds == {"complaint"}:
        return Resemblance(Relation.SAME, _HABIT_STRENGTH)
    if any(_says_the_same(x, y, closeness) for x, y in in_english):
        return Resemblance(Relation.SAME, max(closeness, _SAME_RULE))
    if kinds == {"entry"}:
        return _of_entries(ours, theirs, closeness + share)
    if same_habit:
        return Resemblance(Relation.TWIN, max(closeness, _HABIT_STRENGTH))
    if closeness >= NEAR or (share >= _TWIN_SHARE and len(ours.terms & theirs.terms) > 1):
        return Resemblance(Relation.TWIN, (2 * closeness + share) / 3)
    return Resemblance(Relation.NONE)


def _share(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / sqrt(len(a) * len(b) or 1)


def _contradicts(a: Gist, b: Gist) -> bool:
    """Two long texts about different things often want and rule out a word of each other's by chance."""
    return _share(a.terms, b.terms) >= _CONFLICT_SHARE and opposed(a, b)


def _says_the_same(a: Gist, b: Gist, closeness: float) -> bool:
    if len(a.terms & b.terms) < min(2, len(a.terms | b.terms)) or not a.terms:
        return False
    if a.later != b.later or bool(a.avoided) != bool(b.avoided) or a.wanted & b.avoided or a.avoided & b.wanted:
        return False
    if a.terms == b.terms:
        return True
    ours, theirs = a.terms - b.terms, b.terms - a.terms
    if closeness >= _SAME_TRANSLATED and (_may_translate(ours, theirs) or _may_translate(theirs, ours)):
        return True
    # One may add a detail; if each has a term of its own, those may be the whole point.
    return closeness >= _SAME_RULE and (a.terms < b.terms or b.terms < a.terms) and len(a.terms ^ b.terms) <= 2


def _may_translate(english: frozenset[str], foreign: frozenset[str]) -> bool:
    """What the glossary lacks is left in English words on one side, and in Japanese or Chinese on the other."""
    are_words = all(term.isascii() and term.isalpha() for term in english)
    return 0 < len(english) <= _SWAPPED_TERMS and are_words and bool(foreign) and not any(map(str.isascii, foreign))


def _of_entries(a: _Reading, b: _Reading, evidence: float) -> Resemblance:
    if evidence >= _SAME_ENTRY and len(a.terms & b.terms) >= _COMMON_TERMS and not _differs_in_object(a, b):
        return Resemblance(Relation.SAME, evidence / 2)
    return Resemblance(Relation.TWIN, evidence / 2) if evidence >= _TWIN_ENTRY else Resemblance(Relation.NONE)


def _differs_in_object(a: _Reading, b: _Reading) -> bool:
    """One sentence about two things, as in "command not found: jq" and "command not found: rg"."""
    if (
        min(len(a.terms - b.terms), len(b.terms - a.terms)) <= _SWAPPED_TERMS
        and len(a.terms & b.terms) <= 3 * _COMMON_TERMS
    ):
        return True
    for x in a.in_english:
        for y in b.in_english:
            own = len(x.terms - y.terms), len(y.terms - x.terms)
            if min(own) > 0 and max(own) <= min(_SWAPPED_TERMS, len(x.terms & y.terms) - 1):
                return True
    return False


@lru_cache(maxsize=8192)
def _read(subject: Subject) -> _Reading:
    wordings = subject.wordings[:1] if subject.kind == "complaint" else subject.wordings
    gists = tuple(map(gist, wordings))
    in_english = tuple(map(translated, gists))
    habit = habit_in(*subject.wordings[:2]) if subject.wordings and subject.kind != "entry" else ""
    return _Reading(gists, in_english, frozenset(term for text in in_english for term in text.terms), habit)


def _spelt_out(wording: str) -> str:
    """An entry's title is often a slug, which embeds better as words."""
    return wording if " " in wording else _SLUG_BREAK.sub(" ", wording)

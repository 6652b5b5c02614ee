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

from nido.language.words.prose import own_words
from nido.language.words.similarity import TermSets, are_opposed, extract_terms, score_similarity

MIN_COSINE = 0.45

_SAME_RULE_COSINE = 0.8
# For entries: the cosine plus the share of common terms.
_SAME_ENTRY_SCORE, _SIMILAR_ENTRY_SCORE = 1.08, 0.7
# With fewer terms than this in common, or with no more than this of its own on each side, the difference is the point.
_COMMON_TERMS, _SWAPPED_TERMS = 3, 2
_SIMILAR_SHARE, _CONFLICT_SHARE = 0.4, 0.5
_SLUG_BREAK = re.compile(r"[_-]")


@dataclass(frozen=True)
class Subject:
    """A text to compare: a rule, a complaint with the agent's reply, or a log entry's title, summary and rule."""

    kind: Literal["rule", "complaint", "entry"]
    wordings: tuple[str, ...]


class Relation(Enum):
    SAME = "same"  # join them
    TWIN = "twin"  # similar: offer the merge to a person
    CONFLICT = "conflict"  # opposite rules
    NONE = "none"


@dataclass(frozen=True)
class Comparison:
    relation: Relation
    strength: float = 0.0


@dataclass(frozen=True)
class _SubjectTerms:
    term_sets: tuple[TermSets, ...]
    terms: frozenset[str]


def text_to_embed(subject: Subject) -> str:
    if subject.kind == "complaint" and subject.wordings:
        prose = own_words(subject.wordings[0])
        return prose.unmask(prose.masked).strip() or subject.wordings[0].strip()
    return ". ".join(map(_slug_to_words, subject.wordings))


def compare_subjects(a: Subject, b: Subject, cosine: float | None) -> Comparison:
    """Return how two subjects are related. `cosine` is that of their embeddings, or None without a model."""
    ours, theirs = _subject_terms(a), _subject_terms(b)
    pairs = [(x, y) for x in ours.term_sets for y in theirs.term_sets]
    # Entries that give the same rule agree, however their titles name the failure ("no env file", "missing env file").
    if a.kind == b.kind == "entry" and len(a.wordings) == len(b.wordings) == 3 and a.wordings[2] == b.wordings[2]:
        return Comparison(Relation.SAME, 1.0)
    if any(_contradicts(x, y) for x, y in pairs):
        return Comparison(Relation.CONFLICT, 1.0)
    # A complaint states no rule, so it joins only a text that asks for and forbids exactly the same.
    is_sure = "complaint" not in (a.kind, b.kind) or any(x == y and x.avoided for x, y in pairs)
    same = Relation.SAME if is_sure else Relation.TWIN
    if strength := max((score_similarity(x, y) for x, y in pairs), default=0.0):
        return Comparison(same, strength)

    closeness = min(max(cosine or 0.0, 0.0), 1.0)
    share = _term_overlap(ours.terms, theirs.terms)
    kinds = {a.kind, b.kind}
    if any(_is_paraphrase(x, y, closeness) for x, y in pairs):
        return Comparison(same, max(closeness, _SAME_RULE_COSINE))
    if kinds == {"entry"}:
        return _compare_entries(ours, theirs, closeness + share)
    if closeness >= MIN_COSINE or (share >= _SIMILAR_SHARE and len(ours.terms & theirs.terms) > 1):
        return Comparison(Relation.TWIN, (2 * closeness + share) / 3)
    return Comparison(Relation.NONE)


def _term_overlap(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / sqrt(len(a) * len(b) or 1)


def _contradicts(a: TermSets, b: TermSets) -> bool:
    """Return whether the texts are opposed and share enough terms that this is not by chance."""
    return _term_overlap(a.terms, b.terms) >= _CONFLICT_SHARE and are_opposed(a, b)


def _is_paraphrase(a: TermSets, b: TermSets, closeness: float) -> bool:
    if len(a.terms & b.terms) < min(2, len(a.terms | b.terms)) or not a.terms:
        return False
    if a.later != b.later or bool(a.avoided) != bool(b.avoided) or a.wanted & b.avoided or a.avoided & b.wanted:
        return False
    if a.terms == b.terms:
        return True
    # One may add a detail; if each has a term of its own, those may be the whole point.
    return closeness >= _SAME_RULE_COSINE and (a.terms < b.terms or b.terms < a.terms) and len(a.terms ^ b.terms) <= 2


def _compare_entries(a: _SubjectTerms, b: _SubjectTerms, evidence: float) -> Comparison:
    if evidence >= _SAME_ENTRY_SCORE and len(a.terms & b.terms) >= _COMMON_TERMS and not _differs_in_object(a, b):
        return Comparison(Relation.SAME, evidence / 2)
    return Comparison(Relation.TWIN, evidence / 2) if evidence >= _SIMILAR_ENTRY_SCORE else Comparison(Relation.NONE)


def _differs_in_object(a: _SubjectTerms, b: _SubjectTerms) -> bool:
    """Return whether both say the same of different things, as "command not found: jq" and "…: rg" do."""
    if (
        min(len(a.terms - b.terms), len(b.terms - a.terms)) <= _SWAPPED_TERMS
        and len(a.terms & b.terms) <= 3 * _COMMON_TERMS
    ):
        return True
    for x in a.term_sets:
        for y in b.term_sets:
            own = len(x.terms - y.terms), len(y.terms - x.terms)
            if min(own) > 0 and max(own) <= min(_SWAPPED_TERMS, len(x.terms & y.terms) - 1):
                return True
    return False


@lru_cache(maxsize=8192)
def _subject_terms(subject: Subject) -> _SubjectTerms:
    wordings = subject.wordings[:1] if subject.kind == "complaint" else subject.wordings
    term_sets = tuple(map(extract_terms, wordings))
    return _SubjectTerms(term_sets, frozenset(term for text in term_sets for term in text.terms))


def _slug_to_words(wording: str) -> str:
    """Split a slug into words, which embed better. The titles of log entries are often slugs."""
    return wording if " " in wording else _SLUG_BREAK.sub(" ", wording)

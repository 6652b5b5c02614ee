"""Tell whether two texts are about the same behaviour. A false merge is worse than a false split."""

import re
import unicodedata
from dataclasses import dataclass

from nido.language.words.detection import language_of_prose
from nido.language.words.lexicon import lexicon
from nido.language.words.prose import FENCED, MAX_LENGTH, sentences
from nido.language.words.terms import find_terms

_READ_LENGTH = 600
_ADDRESS = re.compile(r"https?://[!-~]+")
_CODE_WORD = re.compile(r"`([a-z]+)`")
# The `stance` rewrites of each language mark a sentence up with these.
_CLAUSE_BREAK, _AVOID, _LATER = "¦", "¬", "»"
_MARKS = re.compile(f'[{_CLAUSE_BREAK}{_AVOID}{_LATER}`"“”]')

# One text may add detail to the other if this share of the terms is common.
_SHARE_WITH_DETAIL = 0.6
# When each has terms of its own, those may be the whole point ("the tests", "the linter"), so more must be common.
_SHARE_WHEN_REWORDED = 0.7
_COMMON_WHEN_REWORDED = 5
_SAME_CHOICE_SCORE = 0.9
_HALF_RULE_SCORE = 0.7


@dataclass(frozen=True)
class TermSets:
    """The terms of what a text asks for and of what it forbids. `later` holds the Y of "X before Y"."""

    wanted: frozenset[str] = frozenset()
    avoided: frozenset[str] = frozenset()
    later: frozenset[str] = frozenset()

    @property
    def terms(self) -> frozenset[str]:
        return self.wanted | self.avoided

    @property
    def key(self) -> str:
        marked = (("+", self.wanted), ("-", self.avoided), (">", self.later))
        return " ".join(mark + term for mark, terms in marked for term in sorted(terms))


def extract_terms(text: str) -> TermSets:
    plain = _ADDRESS.sub(" ", FENCED.sub("\n", text[:MAX_LENGTH]))[:_READ_LENGTH]
    plain = unicodedata.normalize("NFKC", plain)[:_READ_LENGTH].replace("’", "'").lower()
    plain = " ".join(_MARKS.sub(" ", _CODE_WORD.sub(_protect_code_word, plain)).split())
    if plain.isascii() and plain.isalpha():
        return TermSets()  # One bare word is a category, not a behaviour.
    words = lexicon(language_of_prose(plain))
    wanted: set[str] = set()
    avoided: set[str] = set()
    later: set[str] = set()
    for sentence in sentences(plain):
        marked = words.rewrite("stance", words.remove("filler", sentence.rstrip(".!?。")))
        for clause in marked.split(_CLAUSE_BREAK):
            terms = find_terms(clause, words)
            (avoided if _AVOID in clause else wanted).update(terms)
            later |= find_terms(clause.partition(_LATER)[2], words)
    if wanted | avoided <= _vague_terms():
        return TermSets()
    # In "run pnpm install, not npm install", only the difference is ruled out.
    return TermSets(frozenset(wanted), frozenset(avoided - wanted), frozenset(later))


def are_opposed(a: TermSets, b: TermSets) -> bool:
    """Return whether one text asks for what the other forbids."""
    if a.wanted & b.avoided and b.wanted & a.avoided:
        return True
    if a.later and b.later and not a.later & b.later and a.later <= b.terms and b.later <= a.terms:
        return _overlap(a.terms, b.terms) > 0
    return _rules_out(a, b) or _rules_out(b, a)


def score_similarity(a: TermSets, b: TermSets) -> float:
    """Return how strongly the terms show one behaviour, from 0 to 1. Weak evidence gives 0."""
    if not a.terms & b.terms:
        return 0.0
    if a == b:
        return 1.0
    if are_opposed(a, b) or _differs_in_timing(a, b) or _differs_in_timing(b, a):
        return 0.0
    if _adds_detail(a.wanted, b.wanted) and _adds_detail(a.avoided, b.avoided):
        return _SAME_CHOICE_SCORE
    if _is_half_of(a, b) or _is_half_of(b, a):
        return _HALF_RULE_SCORE
    if a.avoided and b.avoided and not a.avoided & b.avoided:
        return 0.0
    return _overlap(_signed_terms(a), _signed_terms(b))


def _protect_code_word(code: re.Match[str]) -> str:
    """Keep a stop word in backquotes, such as `any`, as a term."""
    return f"code.{code[1]}" if code[1] in lexicon("en").stop_words else code[0]


def _vague_terms() -> set[str]:
    return set(lexicon("en").phrases["vague_terms"].split())


def _rules_out(a: TermSets, b: TermSets) -> bool:
    return a.later == b.later and not a.avoided & b.avoided and _overlap(a.avoided, b.wanted) > 0


def _differs_in_timing(a: TermSets, b: TermSets) -> bool:
    """Return whether the order of steps differs, as in "test before a commit" and "test before a push"."""
    return bool(a.later) and not a.later & b.later and bool(b.later or a.later & b.terms)


def _adds_detail(a: frozenset[str], b: frozenset[str]) -> bool:
    return bool(a and b) and (a <= b or b <= a) and len(a ^ b) <= 2


def _is_half_of(half: TermSets, whole: TermSets) -> bool:
    """Return whether one is half of the other, as "Do not use npm" and "Use pnpm" are of "Use pnpm, not npm"."""
    if not (whole.wanted and whole.avoided):
        return False
    if not half.wanted:
        return _overlap(half.avoided, whole.avoided) > 0
    return not half.avoided and half.wanted == whole.wanted


def _signed_terms(text: TermSets) -> frozenset[str]:
    return text.wanted | {_AVOID + term for term in text.avoided}


def _overlap(a: frozenset[str], b: frozenset[str]) -> float:
    common = len(a & b)
    if not common:
        return 0.0
    share = common / len(a | b)
    if a <= b or b <= a:
        return share if share >= _SHARE_WITH_DETAIL else 0.0
    return share if common >= _COMMON_WHEN_REWORDED and share >= _SHARE_WHEN_REWORDED else 0.0

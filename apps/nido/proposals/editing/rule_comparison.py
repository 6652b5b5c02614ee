"""Finding the rules that say the same as a new one, or the opposite. A match is replaced, so matching is strict."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from nido.formats.rulefiles.blocks import CODE_SPAN
from nido.language.words.prose import sentences
from nido.language.words.similarity import TermSets, are_opposed, extract_terms
from nido.proposals.editing.placement.terms import PATTERNS, WORDS, normalise

_READ_LENGTH = 500  # longer rules are never called the same, since the rest may differ
_UNSUPPORTED_LETTER = re.compile(r"(?![a-zà-ÿぁ-ヿ一-鿿々])[^\W\d_]")
_LITERAL = re.compile(r"`([^`]+)`|(https?://[!-~]*\w|(?<!\S)-\w+|[<>≤≥]=?)")
_WITH_COMMAND = re.compile(r" (?:with|using|via) `[^`]+`| ?\(`[^`]+`\)")
_WORD = re.compile(r"[ぁ-ヿ一-鿿]|[^\sぁ-ヿ一-鿿]+")
_DECORATION = re.compile(r"[\"“”「」、。]|[.,;:!](?=\s|$)")
_LEAD_IN = re.compile(r".*[:：]\**|\*\*[^*]*[^*.!。]\*\*")


@dataclass(frozen=True)
class RuleComparison:
    same: list[int]
    contradicting: list[int]


@dataclass(frozen=True)
class _ParsedRule:
    words: tuple[str, ...]
    whole: TermSets  # empty where the terms do not tell all that it says
    sentences: tuple[TermSets, ...]  # in English
    terms: frozenset[str]  # in English
    qualifiers: frozenset[str]
    literals: frozenset[str]
    directions: dict[str, str]  # "into" → "main"


def compare_rules(rule: str, existing: Sequence[str]) -> RuleComparison:
    new = _parse_rule(rule)
    # The new rule may say more than the old: a further sentence, or the command to do it with.
    forms = [new, *map(_parse_rule, [_WITH_COMMAND.sub("", rule), *sentences(rule[:_READ_LENGTH])])]
    same, contradicting = [], []
    for index, old in enumerate(map(_parse_rule, existing)):
        if old.words and old.words == new.words:
            same.append((-2.0, index))
        elif common := len(new.terms & old.terms):
            share = common / len(new.terms | old.terms)
            if any(_covers(form, old, rule) for form in forms):
                same.append((-share, index))
            elif any(are_opposed(ours, theirs) for ours in new.sentences for theirs in old.sentences):
                contradicting.append((-share, index))
    return RuleComparison([index for _, index in sorted(same)], [index for _, index in sorted(contradicting)])


def find_duplicates(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Return the indexes (first, repeat) of each repeated text. Only case, emphasis and filler words may differ."""
    firsts: dict[tuple[str, ...], int] = {}
    pairs = []
    for index, text in enumerate(texts):
        words = _words(text)
        # A label or a lead-in repeats because what follows it differs.
        if len(words) > 1 and not _LEAD_IN.fullmatch(text) and (first := firsts.setdefault(words, index)) != index:
            pairs.append((first, index))
    return pairs


def _covers(new: _ParsedRule, old: _ParsedRule, rule: str) -> bool:
    """Return whether the new rule says all that the old one does.

    Fewer terms are no proof: "Never push" says more than "Never push to main".
    """
    ours, theirs = new.whole, old.whole
    return (
        bool(theirs.terms)
        and theirs.wanted in (ours.wanted, frozenset())
        and theirs.avoided in (ours.avoided, frozenset())
        and theirs.later == ours.later
        and old.qualifiers == new.qualifiers
        and all(literal in rule for literal in old.literals)
        and all(new.directions.get(word, target) == target for word, target in old.directions.items())
    )


@lru_cache(maxsize=8192)
def _parse_rule(text: str) -> _ParsedRule:
    bare = text[:_READ_LENGTH].replace("**", "")
    lowered = normalise(bare)
    is_read = len(text) <= _READ_LENGTH and not _UNSUPPORTED_LETTER.search(lowered)
    parts = tuple(extract_terms(sentence) for sentence in sentences(bare))
    return _ParsedRule(
        words=_words(text),
        whole=extract_terms(bare) if is_read else TermSets(),
        sentences=parts,
        terms=frozenset(term for part in parts for term in part.terms),
        qualifiers=frozenset(WORDS["qualifiers"].findall(lowered)),
        literals=frozenset(code or other for code, other in _LITERAL.findall(text[:_READ_LENGTH])),
        directions=dict(PATTERNS["direction"].findall(lowered.replace("`", ""))),
    )


def _words(text: str) -> tuple[str, ...]:
    """Split the text into lower-case words. Code keeps its case and its punctuation."""
    text, position = unicodedata.normalize("NFKC", text), 0
    words: list[str] = []
    for code in CODE_SPAN.finditer(text):
        words += [*_prose_words(text[position : code.start()]), *code[0].strip("`").split()]
        position = code.end()
    return (*words, *_prose_words(text[position:]))


def _prose_words(prose: str) -> list[str]:
    prose = _DECORATION.sub(" ", prose.lower().replace("’", "'").replace("**", "").replace("don't", "do not"))
    return _WORD.findall(WORDS["padding"].sub(" ", prose))

"""The answer of the `judge` task: its type, its JSON schema and its validation."""

import re
from collections.abc import Collection

from msgspec import Struct

from nido.formats.redaction import redact
from nido.llm.answers import INTEGER, STRING, BatchAnswer, InvalidAnswer, array_schema, object_schema

_MAX_RULE_LENGTH, _MAX_NAME_LENGTH = 400, 70
_PATTERN_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+){0,11}")


class Correction(Struct, forbid_unknown_fields=True):
    turn: int
    rule: str
    pattern: str


class Merge(Struct, forbid_unknown_fields=True):
    one: str
    other: str


class JudgeAnswer(BatchAnswer, forbid_unknown_fields=True):
    corrections: list[Correction]
    others: list[int]  # the turns that are not corrections
    merges: list[Merge] = []


SCHEMA = object_schema(
    batch=INTEGER,
    corrections=array_schema(object_schema(turn=INTEGER, rule=STRING, pattern=STRING)),
    others=array_schema(INTEGER),
    merges=array_schema(object_schema(one=STRING, other=STRING)),
)


def clean_answer(answer: JudgeAnswer, turns: Collection[int], known_patterns: Collection[str]) -> None:
    """Redact the answer's rules, and raise InvalidAnswer unless it judges each of the turns exactly once."""
    for correction in answer.corrections:
        _clean_correction(correction)
    judged = [*(correction.turn for correction in answer.corrections), *answer.others]
    if extra := set(judged) - set(turns):
        raise InvalidAnswer(f"it judges turns that were not in batch {answer.batch}: {_list_ids(extra)}")
    if missing := set(turns) - set(judged):
        raise InvalidAnswer(f"it leaves out turns: {_list_ids(missing)}")
    if len(judged) > len(turns):
        raise InvalidAnswer(f"it judges turns twice: {_list_ids({turn for turn in judged if judged.count(turn) > 1})}")
    names = {*known_patterns, *(correction.pattern for correction in answer.corrections if correction.pattern)}
    if any(name not in names for merge in answer.merges for name in (merge.one, merge.other)):
        raise InvalidAnswer("it merges a pattern that is not known")


def _clean_correction(correction: Correction) -> None:
    correction.rule = " ".join(redact(correction.rule).split())
    turn, name = correction.turn, correction.pattern
    if len(correction.rule) > _MAX_RULE_LENGTH:
        raise InvalidAnswer(f"the rule for turn {turn} is longer than {_MAX_RULE_LENGTH} characters")
    if name and not (_PATTERN_NAME.fullmatch(name) and len(name) <= _MAX_NAME_LENGTH):
        raise InvalidAnswer(f"the pattern for turn {turn} is not a few lower-case words joined by hyphens")
    if bool(name) != bool(correction.rule):
        raise InvalidAnswer(f"turn {turn} needs both a rule and a pattern, or neither")


def _list_ids(turns: set[int]) -> str:
    return ", ".join(map(str, sorted(turns)[:10]))

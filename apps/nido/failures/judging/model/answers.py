"""The one answer that every transport must give, and its checks. No Django."""

import re
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct

from nido.formats.redaction import redact

MAX_RULE = 400
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+){0,11}")
_FENCED = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL)


class Correction(Struct, forbid_unknown_fields=True):
    turn: int
    rule: str
    pattern: str


class Merge(Struct, forbid_unknown_fields=True):
    one: str
    other: str


class Verdicts(Struct, forbid_unknown_fields=True):
    batch: int
    corrections: list[Correction]
    others: list[int]
    merges: list[Merge] = []


class Malformed(Exception):
    """Says what is wrong with an answer."""


def _object(**properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
SCHEMA = _object(
    batch=_NUMBER,
    corrections={"type": "array", "items": _object(turn=_NUMBER, rule=_TEXT, pattern=_TEXT)},
    others={"type": "array", "items": _NUMBER},
    merges={"type": "array", "items": _object(one=_TEXT, other=_TEXT)},
)


def parse_answer(text: str) -> Verdicts:
    fenced = None if text.lstrip().startswith("{") else _FENCED.search(text)
    try:
        answer = msgspec.json.decode((fenced[1] if fenced else text).encode(errors="replace"), type=Verdicts)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Malformed(f"it does not fit the schema: {redact(str(error))[:200]}") from None
    for correction in answer.corrections:
        correction.rule = " ".join(redact(correction.rule).split())
        if len(correction.rule) > MAX_RULE:
            raise Malformed(f"the rule for turn {correction.turn} is longer than {MAX_RULE} characters")
        if correction.pattern and not (_NAME.fullmatch(correction.pattern) and len(correction.pattern) <= 70):
            raise Malformed(f"the pattern for turn {correction.turn} is not a few lower-case words joined by hyphens")
        if bool(correction.pattern) != bool(correction.rule):
            raise Malformed(f"turn {correction.turn} needs both a rule and a pattern, or neither")
    return answer


def check_against_batch(answer: Verdicts, turns: Collection[int], known: Collection[str]) -> None:
    judged = [*(correction.turn for correction in answer.corrections), *answer.others]
    if foreign := set(judged) - set(turns):
        raise Malformed(f"it judges turns that were not in batch {answer.batch}: {_some(foreign)}")
    if missing := set(turns) - set(judged):
        raise Malformed(f"it leaves out turns: {_some(missing)}")
    if len(judged) > len(turns):
        raise Malformed(f"it judges turns twice: {_some({turn for turn in judged if judged.count(turn) > 1})}")
    named = {*known, *(correction.pattern for correction in answer.corrections if correction.pattern)}
    if any(name not in named for merge in answer.merges for name in (merge.one, merge.other)):
        raise Malformed("it merges a pattern that is not known")


def _some(turns: set[int]) -> str:
    return ", ".join(map(str, sorted(turns)[:10]))

"""Describe and parse the JSON answers of a model."""

import re
from typing import Any, TypeVar

import msgspec

from nido.formats.redaction import redact

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
_CODE_FENCE = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL)


class BatchAnswer(msgspec.Struct):
    """The base class of every task's answer. The batch's id says which question it answers."""

    batch: int


AnswerT = TypeVar("AnswerT", bound=BatchAnswer)


class InvalidAnswer(Exception):
    """The message says what is wrong, and completes the sentence "The answer was refused: …"."""


def object_schema(**properties: object) -> dict[str, Any]:
    """Return a JSON schema that requires all these properties and allows no others, as strict mode demands."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def array_schema(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items}


def parse_answer(text: str, answer_type: type[AnswerT]) -> AnswerT:
    """Parse JSON that is either the whole text or in a Markdown code fence."""
    fenced = None if text.lstrip().startswith("{") else _CODE_FENCE.search(text)
    try:
        return msgspec.json.decode((fenced[1] if fenced else text).encode(errors="replace"), type=answer_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidAnswer(f"it does not fit the schema: {redact(str(error))[:200]}") from None

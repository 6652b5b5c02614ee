"""Finding `Label: value` on a line, however it is decorated."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from nido.formats.logs.vocabulary import normalise_label

BULLET = r"(?:[-*+－＊][ \t\u3000]++|[・•●－-][ \t\u3000]*+|\d{1,3}[.)][ \t]++)"
_LABEL = re.compile(
    rf"\s*+(?:> ?)?{BULLET}?(?P<open>[*_`]{{0,3}}+)(?P<label>[^:：|\"]{{1,50}}+)[:：]",
)
_SEPARATOR = re.compile(r"[/／|｜·,，、;；(（]|\s(?=\*\*|[^\x00-\x7f]|Last)")
_PROSE_FIELDS = ("symptom", "fix", "rule", "destination", "applied", "related_files", "evidence", "change")
_LONGEST_SHARED_LINE = 400
_normalised_label = lru_cache(maxsize=512)(normalise_label)


@dataclass(frozen=True)
class LogField:
    name: str
    label: str  # as written, with any closing emphasis
    value: str
    line: int  # from 0
    start: int  # of the value, in its line

    @property
    def end(self) -> int:
        return self.start + len(self.value)


def parse_fields(text: str, line: int, labels: Mapping[str, str]) -> list[LogField]:
    """Return the fields on a line that opens with a known label. Short ones may share a line."""
    fields: list[LogField] = []
    match = _known_label(text, 0, labels)
    while match:
        name = labels[_normalised_label(match["label"])]
        following, end = None, len(text)
        if name not in _PROSE_FIELDS and len(text) <= _LONGEST_SHARED_LINE:
            for separator in _SEPARATOR.finditer(text, match.end()):
                if following := _known_label(text, separator.end(), labels):
                    end = separator.start()
                    break
        fields.append(_field(name, match, end, line))
        match = following
    return fields


def label_and_value(text: str) -> tuple[str, str] | None:
    """Split a line into its label and value, whether or not the label is known."""
    match = _LABEL.match(text)
    return (match["label"], _field("", match, len(text), 0).value) if match else None


def _known_label(text: str, position: int, labels: Mapping[str, str]) -> re.Match[str] | None:
    match = _LABEL.match(text, position)
    return match if match and _normalised_label(match["label"]) in labels else None


def _field(name: str, match: re.Match[str], end: int, line: int) -> LogField:
    text, start, closer = match.string, match.end(), match["open"][::-1]
    if closer and closer not in match["label"]:  # the emphasis closes after the colon, or after the value
        if text.startswith(closer, start):
            start += len(closer)
        else:
            end = start + len(text[start:end].rstrip().removesuffix(closer))
    value = text[start:end]
    return LogField(name, match["label"], value.strip(), line, end - len(value.lstrip()))

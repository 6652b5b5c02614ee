"""Writing a `Label: value` line in the way that the log's author writes them."""

import re

from nido.formats.logs.markdown.fields import LogField
from nido.formats.logs.markdown.inline_text import escape, one_line
from nido.formats.redaction import redact

_LIST_STYLE = re.compile(r"(?P<lead>[\W\d_]*+)[^:：]{0,100}?(?P<close>[*_`]*+\s*+[:：][*_]*\s?)")


def format_value(text: str) -> str:
    return escape(one_line(redact(text))) or "-"


def keep_emphasis(old: str, value: str) -> str:
    emphasis = re.fullmatch(r"(\*\*|`)[^*`]+\1", old)
    return f"{emphasis[1]}{value}{emphasis[1]}" if emphasis and old not in value else value


def replace_value(line: str, written: LogField, value: str) -> str:
    lead = line[: written.start]
    gap = " " if not written.value and lead.endswith((":", "*")) else ""
    return lead + gap + value + line[written.end :]


def format_field_like(model: str, label: str, value: str) -> str:
    style = _LIST_STYLE.match(model)
    if not style or any((style["lead"] + style["close"]).count(mark) % 2 for mark in ("**", "`")):
        return f"- {label}: {value}"
    return f"{style['lead']}{label}{style['close']}{value}"

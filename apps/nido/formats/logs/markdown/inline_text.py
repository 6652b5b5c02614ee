"""Writing text into one line of Markdown so that it stays text, and reading it back."""

import re

# A code span is literal already. Outside one, `<` could open a tag or a comment that hides what follows.
_SPAN_OR_TAG = re.compile(r"`[^`]*+`|(?<!\\)(\\*+)<(?=[A-Za-z/!?])")


def one_line(text: str) -> str:
    return " ".join(part for line in text.splitlines() if (part := line.strip()))


def escape(text: str) -> str:
    return _SPAN_OR_TAG.sub(lambda match: match[0] if match[1] is None else match[1] * 2 + "\\<", text)


def unescape(text: str) -> str:
    return _SPAN_OR_TAG.sub(lambda match: "\\" * (len(match[1]) // 2) + "<" if match[1] else match[0], text)

"""Finding the rule of a lesson by its place in the entry, so that its label can be in any language."""

import re

from nido.formats.logs.markdown.entry_spans import Span
from nido.formats.logs.markdown.fields import BULLET, label_and_value
from nido.formats.logs.markdown.outline import Outline
from nido.formats.logs.vocabulary import FIELDS, PATTERNS, count_words, normalise_label, section_names_in

_LONGEST_RULE = 240
_LONGEST_LABEL = 3  # in words
_SHORTEST_SENTENCE = 3
_CODE = re.compile(r"(?s:```.*?```)|`[^`\n]*+`|(?<!\S)[^\s/]*+/\S*+")
_BOLD_LINE = re.compile(r"\*\*([^*]++)\*\*\s*+")
_PARAGRAPH_END = re.compile(rf"\n[ \t]*+(?:\n|{BULLET}|```|[^\s:]{{1,30}} ?:[*\s])")
_CHINESE_OR_JAPANESE = re.compile(r"[぀-鿿]")


def find_last_part(outline: Outline, span: Span) -> str:
    """Return the last sentence-like part under a label of the author's own, if another part comes before it.

    A lesson tells what happened first and ends with what to do. Dates and lists of files may follow.
    """
    parts: list[tuple[str, list[str]]] = [("", [])]
    for line in range(span.body, span.end):
        if labelled := _find_label(outline, line):
            parts.append((labelled[0], [labelled[1]]))
        elif line not in outline.literal:
            parts[-1][1].append("" if outline.is_filler(line) else outline.lines[line])
    texts = [(label, "\n".join(lines).strip()) for label, lines in parts if normalise_label(label) not in FIELDS]
    told = [(label, text) for label, text in texts if text][1:]
    sentences = [(label, text) for label, text in told if count_words(_CODE.sub("", text)) >= _SHORTEST_SENTENCE]
    return sentences[-1][1] if sentences and not section_names_in(sentences[-1][0]) else ""


def is_in_unknown_language(text: str) -> bool:
    """Say whether text is in none of the languages in which Nido can recognise an instruction."""
    prose = _CODE.sub("", text)
    return not PATTERNS["english_word"].search(prose.lower()) and not _CHINESE_OR_JAPANESE.search(prose)


def to_rule(text: str) -> str:
    """Return the first paragraph or list item as one line, or its first sentence if that is too long."""
    paragraph = _PARAGRAPH_END.split(re.sub(rf"^{BULLET}|(?m:^> ?)", "", text))[0]
    line = " ".join(re.sub(r"(`[^`]*+`)|\*\*", r"\1", paragraph).split())
    rule = line if len(line) <= _LONGEST_RULE else re.split(r"(?<=[.!]) |(?<=。)", line)[0]
    return rule if len(rule) <= _LONGEST_RULE and not rule.endswith((":", "：")) and "```" not in rule else ""


def _find_label(outline: Outline, line: int) -> tuple[str, str] | None:
    """Return the label that a line opens with, and the text after it."""
    if heading := outline.headings.get(line):
        return label_and_value(heading.text) or (heading.text, "")
    if line in outline.literal:
        return None
    if bold := _BOLD_LINE.fullmatch(outline.lines[line]):
        return bold[1], ""
    found = label_and_value(outline.lines[line])
    is_label = found and count_words(found[0]) <= _LONGEST_LABEL and "`" not in found[0] and found[1][:2] != "//"
    return found if is_label else None

"""Telling an empty log, which is normal, from a file whose content was not understood."""

import re

from nido.formats.logs.markdown.entry_headings import TEMPLATE_DAY
from nido.formats.logs.markdown.outline import Outline
from nido.formats.logs.vocabulary import (
    CATEGORIES,
    EMPTY_NOTES,
    FIELDS,
    GUIDE_HEADINGS,
    INTRODUCTION_WORDS,
    LEDGER_FIELDS,
    LESSON_WORDS,
    SECTIONS,
    STATUSES,
    contains_any,
    normalise_label,
    to_half_width,
)

_LEGEND = re.compile(r"[^:|]{1,40}:[^|]{1,40}\|")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|。|\n(?=[A-Z][a-z])")
_TERM = re.compile(r"[\W\d]*+([\w -]{1,40}?)[*`]*+ ?(?:[:|=–—]| - )")
_TERMS = {*FIELDS, *LEDGER_FIELDS, *STATUSES, *CATEGORIES}


def first_content_line(outline: Outline, is_known_log: bool = False) -> int | None:
    """Return the first line that is not a title, introduction, legend, template or guide to the format."""
    legends = {line for line, text in enumerate(outline.lines) if _LEGEND.match(to_half_width(text[:100]))}
    is_known_log = is_known_log or bool(legends) or any(TEMPLATE_DAY.search(text) for text in outline.lines)
    is_under_title = may_be_subtitle = False
    introduced_to = 0
    guide_level = None
    for line, text in enumerate(outline.lines):
        if heading := outline.headings.get(line):
            is_under_title = may_be_subtitle = heading.level == 1
            if heading.level == 1:
                guide_level = None
            elif (
                contains_any(heading.text, GUIDE_HEADINGS)
                or TEMPLATE_DAY.search(heading.text)
                or heading.text[:1] == "<"
            ):
                guide_level = min(heading.level, guide_level or heading.level)
            elif guide_level and heading.level <= guide_level and normalise_label(heading.text) not in SECTIONS:
                guide_level = None
        elif outline.is_filler(line):
            is_under_title = is_under_title and not text.strip()
        elif guide_level or line < introduced_to or line in legends or contains_any(text, EMPTY_NOTES):
            continue
        elif line in outline.literal:
            if not is_known_log and line - 1 not in outline.literal and text.startswith(("```", "~~~")):
                return line
        elif is_under_title and (is_known_log or (line not in outline.items and not text.startswith("|"))):
            introduced_to = _paragraph_end(outline, line, legends)
            paragraph = to_half_width("\n".join(outline.lines[line:introduced_to]))
            if not _is_introduction(paragraph, may_be_subtitle and line not in outline.items):
                return line
            may_be_subtitle = False
        else:
            return line
    return None


def _paragraph_end(outline: Outline, start: int, legends: set[int]) -> int:
    for line in range(start + 1, len(outline.lines)):
        if outline.is_filler(line) or any(
            line in each for each in (outline.items, outline.headings, outline.literal, legends)
        ):
            return line
    return len(outline.lines)


def _is_introduction(paragraph: str, may_be_subtitle: bool) -> bool:
    """Say whether a paragraph is a subtitle, explains a field or status, or is mostly about the log itself."""
    if (term := _TERM.match(paragraph)) and normalise_label(term[1]) in _TERMS:
        return True
    sentences = [re.sub(r"\W+", " ", f" {each} ") for each in _SENTENCE_END.split(paragraph) if normalise_label(each)]
    if may_be_subtitle and len(sentences) == 1 and not contains_any(sentences[0], LESSON_WORDS):
        return True
    return 2 * sum(contains_any(each, INTRODUCTION_WORDS) for each in sentences) >= len(sentences)

"""Telling an empty log, which is normal, from a file whose content was not understood."""

import re

from nido.formats.logs.openings import TEMPLATE_DAY
from nido.formats.logs.outline import Outline
from nido.formats.logs.words import EMPTY_NOTES, GUIDE_HEADINGS, SECTIONS, fold, mentions, narrow

_LEGEND = re.compile(r"[^:|]{1,40}:[^|]{1,40}\|")
_LINES_OF_AN_INTRODUCTION = 3


def first_content_line(outline: Outline, is_announced: bool = False) -> int | None:
    """The first line that is no title, introduction, legend, template or guide to the format."""
    legends = {line for line, text in enumerate(outline.lines) if _LEGEND.match(narrow(text[:100]))}
    is_announced = is_announced or bool(legends) or any(TEMPLATE_DAY.search(text) for text in outline.lines)
    introduction_left = 0
    guide_level = None
    for line, text in enumerate(outline.lines):
        if heading := outline.headings.get(line):
            introduction_left = 0
            if heading.level == 1:
                introduction_left = len(outline.lines) if is_announced else _LINES_OF_AN_INTRODUCTION
                guide_level = None
            elif mentions(heading.text, GUIDE_HEADINGS) or TEMPLATE_DAY.search(heading.text) or heading.text[:1] == "<":
                guide_level = min(heading.level, guide_level or heading.level)
            elif guide_level and heading.level <= guide_level and fold(heading.text) not in SECTIONS:
                guide_level = None
        elif outline.is_filler(line):
            introduction_left = 0 if text.strip() else introduction_left
        elif guide_level or line in legends or mentions(text, EMPTY_NOTES):
            continue
        elif line in outline.literal:
            if not is_announced and line - 1 not in outline.literal and text.startswith(("```", "~~~")):
                return line
        elif introduction_left and (is_announced or (line not in outline.items and not text.startswith("|"))):
            introduction_left -= 1
        else:
            return line
    return None

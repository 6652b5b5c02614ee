"""Finding the entries of a lessons file that have neither an id nor a date."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from nido.formats.locations import PROJECT_DOCS
from nido.formats.logs.markdown.entry_headings import TEMPLATE_DAY
from nido.formats.logs.markdown.entry_spans import LIST_ITEM_LEVEL, Span
from nido.formats.logs.markdown.fields import BULLET, label_and_value
from nido.formats.logs.markdown.outline import Heading, Outline
from nido.formats.logs.markdown.values import is_empty_value
from nido.formats.logs.vocabulary import (
    EMPTY_NOTES,
    FIELDS,
    GUIDE_HEADINGS,
    LESSON_WORDS,
    PATTERNS,
    SECTIONS,
    STATUSES,
    contains_any,
    count_words,
    normalise_label,
    to_words,
)

_ITEM_MARK = re.compile(rf"^\s*{BULLET}(?:\[[ xX]\] )?")
_PLACEHOLDER = re.compile(r"[*_ ]*+(?:\[[^\]]*+\](?:\(#[^)]*+\))?|<[^>]*+>|\([^)]*+\))[*_ .]*+")
_GUIDE_WORD = re.compile("|".join(rf"{word}[a-z]{{0,3}}\b" if word.isascii() else word for word in GUIDE_HEADINGS))
_LONGEST_TOPIC = 4  # in words; a longer heading states a lesson


@dataclass
class _Chapter:
    """A heading with everything under it. The chapter of the whole file has level 0."""

    heading: Heading
    end: int
    children: list["_Chapter"] = field(default_factory=list)


def is_lessons_file(outline: Outline, file_name: str) -> bool:
    """Say whether the file's name or title declares it a list of lessons.

    Nothing else can tell: undated lessons have the same structure as a README or a plan.
    """
    stem = PurePath(file_name).stem
    titles = [heading.text for heading in outline.headings.values()][:1]
    names = [stem, *(re.split(r"[:(|—–]| - ", title)[0] for title in titles)]
    return stem not in PROJECT_DOCS and any(PATTERNS["lessons_name"].fullmatch(to_words(name)) for name in names)


def states_a_lesson(heading: str) -> bool:
    return count_words(heading) > 2 and contains_any(f" {to_words(heading)} ", LESSON_WORDS)


def find_undated_lessons(outline: Outline, dated: list[Span]) -> list[Span]:
    """Return the lessons that lie outside the file's dated entries."""
    return list(_LessonFinder(outline, dated).find_in(_build_chapters(outline)))


def _build_chapters(outline: Outline) -> _Chapter:
    open_chapters = [_Chapter(Heading(-1, 0, ""), len(outline.lines))]
    for heading in outline.headings.values():
        while open_chapters[-1].heading.level >= heading.level:
            open_chapters.pop().end = heading.line
        chapter = _Chapter(heading, len(outline.lines))
        open_chapters[-1].children.append(chapter)
        open_chapters.append(chapter)
    return open_chapters[0]


def _explains_the_file(heading: str) -> bool:
    """Say whether a heading opens a guide or a template. "Entry format" does, and "Date format" does not."""
    rest, guide_words = _GUIDE_WORD.subn(" ", to_words(heading.partition("(")[0]))
    is_guide = guide_words and not PATTERNS["log_word"].sub("", rest).strip()
    return bool(is_guide or TEMPLATE_DAY.search(heading[:20]) or heading.startswith("<"))


class _LessonFinder:
    def __init__(self, outline: Outline, dated: list[Span]) -> None:
        self.outline = outline
        self.dated_lines = {line for span in dated for line in range(span.start, span.end)}
        self.heading_counts = Counter(normalise_label(heading.text) for heading in outline.headings.values())
        labelled = {line: label_and_value(outline.lines[line]) for line in outline.prose(0, len(outline.lines))}
        labels = {line: normalise_label(found[0]) for line, found in labelled.items() if found}
        counts = Counter(labels.values())
        # In any language, a label that comes back names a part of each entry.
        self.part_labels = {
            line: label for line, label in labels.items() if label in SECTIONS or label in FIELDS or counts[label] > 1
        }

    def find_in(self, chapter: _Chapter) -> Iterator[Span]:
        heading = chapter.heading
        if heading.line in self.dated_lines or _explains_the_file(heading.text):
            return
        body = heading.line + 1
        body_end = chapter.children[0].heading.line if chapter.children else chapter.end
        if self._is_one_lesson(chapter):
            end = self.outline.trimmed_end(body, chapter.end)
            if end == body or self._has_content(body, end):
                yield Span(heading.line, body, end, heading.level, heading.text)
            return
        # Above other headings, a list that a sentence introduces tells how to use them.
        if not (chapter.children and any(text.endswith(":") for text in self._paragraph_lines(body, body_end))):
            yield from self._find_without_headings(body, body_end)
        for child in chapter.children:
            yield from self.find_in(child)

    def _is_one_lesson(self, chapter: _Chapter) -> bool:
        """Tell the heading of one lesson from a title or a topic, which has lessons under it."""
        heading, body = chapter.heading, range(chapter.heading.line + 1, chapter.end)
        is_title = heading.level <= 1 and heading.line <= next(iter(self.outline.headings), 0)
        if is_title or PATTERNS["lessons_name"].fullmatch(to_words(heading.text)):
            return False
        if not self.dated_lines.isdisjoint(body):
            return False
        if names := [normalise_label(child.heading.text) for child in chapter.children]:
            has_parts = any(SECTIONS.get(name, "lesson") != "lesson" for name in names)
            return has_parts or (len(set(names)) == len(names) and all(self.heading_counts[name] > 1 for name in names))
        if labels := [self.part_labels[line] for line in body if line in self.part_labels]:
            return labels.count(labels[0]) == 1
        is_statement = states_a_lesson(heading.text) or count_words(heading.text) > _LONGEST_TOPIC
        return is_statement or any(not text.endswith(":") for text in self._paragraph_lines(body.start, body.stop))

    def _find_without_headings(self, start: int, end: int) -> Iterator[Span]:
        """Yield each list item as a lesson, and each run of labelled parts, such as Mistake and Rule, as one."""
        runs: list[list[int]] = []  # the first lines of each lesson's parts
        next_line = start
        for line in self.outline.prose(start, end):
            label = self.part_labels.get(line)
            if line < next_line or line in self.dated_lines or not (label or line in self.outline.items):
                continue
            next_line = self.outline.items.get(line, line + 1)
            if runs and self._continues(runs[-1], line):
                runs[-1].append(line)
            else:
                runs.append([line])
        for run in runs:
            last = self.outline.trimmed_end(run[0], min(self._end_of_block(run[-1]), end))
            if self._has_content(run[0], last) and self.dated_lines.isdisjoint(range(run[0], last)):
                heading = "" if run[0] in self.part_labels else self._first_paragraph(run[0], last)
                yield Span(run[0], run[0], last, LIST_ITEM_LEVEL, heading)

    def _continues(self, run: list[int], line: int) -> bool:
        if run[0] not in self.part_labels:
            return False
        if line not in self.part_labels:
            return run[0] not in self.outline.items  # a list under a labelled paragraph
        return all(self.part_labels.get(earlier) != self.part_labels[line] for earlier in run)

    def _end_of_block(self, start: int) -> int:
        ends = (
            line
            for line in range(start + 1, len(self.outline.lines))
            if self.outline.is_filler(line) or line in self.part_labels or line in self.outline.items
        )
        return self.outline.items.get(start) or next(ends, len(self.outline.lines))

    def _first_paragraph(self, start: int, end: int) -> str:
        lines = [_ITEM_MARK.sub("", self.outline.lines[start])]
        for line in range(start + 1, end):
            text = self.outline.lines[line]
            if not text.strip() or _ITEM_MARK.match(text) or line in self.outline.literal or line in self.part_labels:
                break
            lines.append(text)
        return " ".join(" ".join(lines).replace("**", "").split())

    def _paragraph_lines(self, start: int, end: int) -> list[str]:
        """Return the lines of prose that are in no list and no quote."""
        in_lists = {line for first in range(start, end) for line in range(first, self.outline.items.get(first, first))}
        texts = (
            self.outline.lines[line].strip("*_ ") for line in self.outline.prose(start, end) if line not in in_lists
        )
        return [text for text in texts if not text.startswith(">")]

    def _has_content(self, start: int, end: int) -> bool:
        """Say whether the lines hold more than fields, a legend, placeholders and a note that there are no entries."""
        for line in self.outline.prose(start, end):
            text = _ITEM_MARK.sub("", self.outline.lines[line])
            label, value = label_and_value(text) or ("", text)
            is_empty_note = count_words(text) <= _LONGEST_TOPIC and contains_any(text, EMPTY_NOTES)
            is_field = normalise_label(label) in FIELDS or normalise_label(label) in STATUSES
            is_legend = text.startswith("|") or (value.count(" | ") > 1 and "`" not in value)
            if not (is_empty_note or is_field or is_legend or is_empty_value(value) or _PLACEHOLDER.fullmatch(value)):
                return True
        return False

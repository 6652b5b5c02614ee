"""The named parts of an entry, whether headings or labels mark them."""

from dataclasses import dataclass

from nido.formats.logs.markdown.entry_spans import Span
from nido.formats.logs.markdown.fields import fields_on, label_and_value
from nido.formats.logs.markdown.outline import Outline, Unreadable, outline_of
from nido.formats.logs.vocabulary import FIELDS, SECTIONS, fold, sections_named


@dataclass(frozen=True)
class Section:
    names: list[str]  # empty where the name is the author's own
    start: int
    end: int
    text: str


def stored_entry(text: str) -> tuple[Outline, Span]:
    """One entry's own Markdown, ready for `sections_of`. Text past a limit reads as empty."""
    try:
        outline = outline_of(text)
    except Unreadable:
        outline = Outline([""])
    heading = outline.headings.get(0)
    body = int(bool(heading and not sections_named(heading.text)))
    return outline, Span(0, body, len(outline.lines), heading.level if heading else 2)


def sections_of(outline: Outline, span: Span) -> list[Section]:
    """In order. The first is always the unnamed part before any section."""
    marks = _heading_marks(outline, span)
    if not any("metadata" not in names and "handoff" not in names and names for names, _ in marks.values()):
        marks |= _label_marks(outline, span.body, span.end)
    else:
        marks |= _label_marks(outline, span.body, min(marks))
    starts = sorted(marks)
    ends = [*starts, span.end]
    loose = [line for line in outline.prose(span.body, ends[0]) if not fields_on(outline.lines[line], line, FIELDS)]
    sections = [Section([], span.body, ends[0], "\n".join(outline.lines[line] for line in loose).strip())]
    for start, end in zip(starts, ends[1:], strict=True):
        names, first_words = marks[start]
        sections.append(Section(names, start, end, f"{first_words}\n{outline.text(start + 1, end)}".strip()))
    return sections


def _heading_marks(outline: Outline, span: Span) -> dict[int, tuple[list[str], str]]:
    marks: dict[int, tuple[list[str], str]] = {}
    section_level = 6
    for line in range(span.body, span.end):
        if heading := outline.headings.get(line):
            label, first_words = label_and_value(heading.text) or (heading.text, "")
            names = sections_named(label)
            if names or heading.level <= section_level:
                marks[line] = (names, first_words)
                section_level = heading.level
    return marks


def _label_marks(outline: Outline, start: int, end: int) -> dict[int, tuple[list[str], str]]:
    marks: dict[int, tuple[list[str], str]] = {}
    for line in outline.prose(start, end):
        text = outline.lines[line].strip()
        if labelled := label_and_value(text):
            label, first_words = labelled
            if fold(label) in FIELDS:
                if marks:
                    marks[line] = (["metadata"], "")
            elif (names := sections_named(label)) or text.startswith("**"):
                marks[line] = (names, first_words)
        elif text.startswith("**") and fold(text) in SECTIONS:
            marks[line] = (sections_named(text), "")
    return marks

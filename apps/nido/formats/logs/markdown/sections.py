"""The named parts of an entry, whether headings or labels mark them."""

from dataclasses import dataclass

from nido.formats.logs.markdown.entry_spans import Span
from nido.formats.logs.markdown.fields import label_and_value, parse_fields
from nido.formats.logs.markdown.outline import Outline, Unreadable, parse_outline
from nido.formats.logs.vocabulary import FIELDS, SECTIONS, normalise_label, section_names_in


@dataclass(frozen=True)
class LogSection:
    names: list[str]  # empty where the name is the author's own
    start: int
    end: int
    text: str


def stored_entry(text: str) -> tuple[Outline, Span]:
    """Parse the Markdown of one stored entry, ready for `sections_of`. Text past a limit reads as empty."""
    try:
        outline = parse_outline(text)
    except Unreadable:
        outline = Outline([""])
    heading = outline.headings.get(0)
    body = int(bool(heading and not section_names_in(heading.text)))
    return outline, Span(0, body, len(outline.lines), heading.level if heading else 2)


def sections_of(outline: Outline, span: Span) -> list[LogSection]:
    """Return an entry's sections in order. The first is always the unnamed part before any section."""
    marks = _starts_by_heading(outline, span)
    if not any("metadata" not in names and "handoff" not in names and names for names, _ in marks.values()):
        marks |= _starts_by_label(outline, span.body, span.end)
    else:
        marks |= _starts_by_label(outline, span.body, min(marks))
    starts = sorted(marks)
    ends = [*starts, span.end]
    loose = [line for line in outline.prose(span.body, ends[0]) if not parse_fields(outline.lines[line], line, FIELDS)]
    sections = [LogSection([], span.body, ends[0], "\n".join(outline.lines[line] for line in loose).strip())]
    for start, end in zip(starts, ends[1:], strict=True):
        names, first_words = marks[start]
        sections.append(LogSection(names, start, end, f"{first_words}\n{outline.text(start + 1, end)}".strip()))
    return sections


def _starts_by_heading(outline: Outline, span: Span) -> dict[int, tuple[list[str], str]]:
    marks: dict[int, tuple[list[str], str]] = {}
    section_level = 6
    for line in range(span.body, span.end):
        if heading := outline.headings.get(line):
            label, first_words = label_and_value(heading.text) or (heading.text, "")
            names = section_names_in(label)
            if names or heading.level <= section_level:
                marks[line] = (names, first_words)
                section_level = heading.level
    return marks


def _starts_by_label(outline: Outline, start: int, end: int) -> dict[int, tuple[list[str], str]]:
    marks: dict[int, tuple[list[str], str]] = {}
    for line in outline.prose(start, end):
        text = outline.lines[line].strip()
        if labelled := label_and_value(text):
            label, first_words = labelled
            if normalise_label(label) in FIELDS:
                if marks:
                    marks[line] = (["metadata"], "")
            elif (names := section_names_in(label)) or text.startswith("**"):
                marks[line] = (names, first_words)
        elif text.startswith("**") and normalise_label(text) in SECTIONS:
            marks[line] = (section_names_in(text), "")
    return marks

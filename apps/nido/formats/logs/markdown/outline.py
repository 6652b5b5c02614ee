"""The block structure of a log, as CommonMark sees it: headings, list items, and what is only code or a comment."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock

from nido.formats.encoding import decode_file
from nido.formats.logs.markdown.entry_headings import split_day, split_id
from nido.formats.logs.markdown.fields import LogField, parse_fields
from nido.formats.logs.vocabulary import LEDGER_FIELDS, section_names_in, to_half_width
from nido.formats.problems import Problem
from nido.formats.redaction import redact

MAX_LOG_BYTES = 5 * 1024 * 1024
MAX_LINES = 100_000
MAX_NESTING = 20
MAX_UNCLOSED_BLOCKS = 50

LINE_END = re.compile(r"\r\n|\r|\n")
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_RULE = re.compile(r"\s*+([-*_])(?:\s*+\1){2,}+\s*")
_TOO_DEEP = re.compile(rf"(?:\s*+(?:>|[-*+]\s|\d+[.)]\s)){{{MAX_NESTING + 1}}}")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*+m")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\ufffd]")
_STRUCTURE_WIDTH = 300  # a line's role shows in its first characters

_BlockRule = Callable[[StateBlock, int, int, bool], bool]


class Unreadable(Exception):
    """The file is not text, or is past a limit. The message is a sentence for the reviewer."""


@dataclass(frozen=True)
class Heading:
    line: int  # from 0, as everywhere in an outline
    level: int
    text: str


@dataclass
class Outline:
    lines: list[str]
    headings: dict[int, Heading] = field(default_factory=dict)
    items: dict[int, int] = field(default_factory=dict)  # first line of an outermost list item: the line after it
    literal: set[int] = field(default_factory=set)  # lines of code and of comments
    problems: list[Problem] = field(default_factory=list)

    def prose(self, start: int, end: int) -> Iterator[int]:
        for line in range(start, end):
            if line not in self.literal and line not in self.headings and not self.is_filler(line):
                yield line

    def fields(self, start: int, end: int, labels: Mapping[str, str]) -> list[LogField]:
        return [found for line in self.prose(start, end) for found in parse_fields(self.lines[line], line, labels)]

    def is_filler(self, line: int) -> bool:
        return not self.lines[line].strip() or bool(_RULE.fullmatch(self.lines[line]))

    def trimmed_end(self, start: int, end: int) -> int:
        while end > start and self.is_filler(end - 1):
            end -= 1
        return end

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start : self.trimmed_end(start, end)]).strip("\n")


def redacted_outline(data: bytes) -> Outline:
    """Decode, redact and outline a log. Line numbers stay those of the file. Raises Unreadable."""
    if len(data) > MAX_LOG_BYTES:
        raise Unreadable(f"The file is larger than {MAX_LOG_BYTES // 1024**2} MB, which is the limit for a log.")
    file = decode_file(data)
    text, sample = file.text, file.text[:10_000]
    if not file.is_utf8 and len(_CONTROL.findall(sample)) > max(len(sample) / 15, 3):
        raise Unreadable("This is not a text file, or its encoding is unknown. Save it as UTF-8.")
    text = _COLOUR_CODE.sub("", text)
    # Line ends first: a NUL dropped from between CR and LF would join two lines.
    outline = parse_outline(redact(text.replace("\r\n", "\n").replace("\r", "\n")))
    outline.problems += [Problem(None, file.warning)] if file.warning else []
    return outline


def outline_or_empty(data: bytes) -> Outline:
    try:
        return redacted_outline(data)
    except Unreadable:
        return Outline([])


def parse_outline(text: str) -> Outline:
    lines = LINE_END.split(text, maxsplit=MAX_LINES + 1)
    if len(lines) > MAX_LINES + 1:
        raise Unreadable(f"The file has more than {MAX_LINES:,} lines, which is the limit for a log.")
    outline = Outline(lines)
    plain_lines = [_normalise_line(line) for line in lines]
    for number, shape in enumerate(plain_lines):
        if _TOO_DEEP.match(shape) and not _RULE.fullmatch(shape):
            plain_lines[number] = "text"
    for token in _parser(plain_lines, outline.problems).parse("\n".join(plain_lines) + "\n"):
        if token.level > 2 * MAX_NESTING:  # a list and its item are a level each
            raise Unreadable(f"Lists or quotes are nested more than {MAX_NESTING} deep, which is the limit for a log.")
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block", "html_block"):
            outline.literal.update(range(start, end))
        elif token.type == "heading_open" and plain_lines[start].lstrip().startswith("#"):
            outline.headings[start] = Heading(start, len(token.markup), _heading_text(lines[start]))
        elif token.type == "list_item_open" and token.level == 1:
            outline.items[start] = min(end, len(lines))
    return outline


def _normalise_line(line: str) -> str:
    """Rewrite a line for the parser, so that every way in which people type a heading counts."""
    shape = to_half_width(line[:_STRUCTURE_WIDTH]).lstrip("\ufeff\u200b")  # files joined with `cat` have marks inside
    if "-->" in line and "-->" not in shape:
        shape += "-->"
    if shape.startswith("##"):
        return re.sub(r"^(#++)(?=\S)", r"\1 ", shape)
    # Of HTML, only a comment hides anything. A pasted <script> or <?php would run to the end of the file.
    return re.sub(r"<(?!!--)", "(", shape) if "<" in shape else shape


def _heading_text(line: str) -> str:
    text = line.lstrip("\ufeff\u200b").strip().lstrip("#＃").strip()
    without_closer = text.rstrip("#")
    return without_closer.rstrip() if without_closer.endswith((" ", "\t")) else text


def _parser(plain_lines: list[str], problems: list[Problem]) -> MarkdownIt:
    # No underlined headings: in a log, `---` straight after a line of text is the rule between two entries.
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_NESTING + 4})
    parser.disable(["inline", "text_join", "lheading", "reference"])
    interrupts = ["paragraph", "blockquote", "list"]
    parser.block.ruler.at(
        "fence", _ending_unclosed_blocks(rules_block.fence, plain_lines, problems), {"alt": interrupts}
    )
    parser.block.ruler.at(
        "html_block", _ending_unclosed_blocks(rules_block.html_block, plain_lines, problems), {"alt": interrupts}
    )
    return parser


def _ending_unclosed_blocks(rule: _BlockRule, plain_lines: list[str], problems: list[Problem]) -> _BlockRule:
    """Wrap a parser rule so that a fence or comment that is never closed does not hide the entries after it."""

    def stopping_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        if not rule(state, start, end, silent):
            return False
        if silent or state.level:
            return True
        token = state.tokens[-1]
        if stop := _find_intended_end(plain_lines[start : state.line], token.markup):
            state.line = start + stop
            token.map = [start, state.line]
            block = "code block" if token.markup else "comment"
            problems.append(Problem(start + 1, f"This {block} is never closed. It was read up to line {state.line}."))
            if len(problems) > MAX_UNCLOSED_BLOCKS:
                raise Unreadable(f"More than {MAX_UNCLOSED_BLOCKS} code blocks or comments are never closed.")
        return True

    return stopping_rule


def _find_intended_end(block: list[str], fence: str) -> int | None:
    """Return where an unclosed block should have ended, or None. `fence` is empty for a comment."""
    filled = [(index, line) for index, line in enumerate(block) if line.strip()]
    last = filled[-1][1].strip()
    is_closed = (len(filled) > 1 and last.startswith(fence) and not last.strip(fence[0])) if fence else "-->" in last
    is_markdown = block[0].strip("`~ ").lower() in ("markdown", "md")
    if is_closed and (is_markdown or not fence):
        return None
    entries = [index for index, _ in filled[1:] if _opens_entry(block, index)]
    if is_closed:
        if not entries or entries[0] == filled[1][0]:
            return None
        # What closed it may belong to a later entry: the end of that entry's own block, or the start of one.
        holds_an_opener = any(line.startswith(fence) for line in block[entries[0] : -1])
        if not holds_an_opener and not (filled[-2][1].startswith("###") or filled[-2][1].endswith(":")):
            return None
    if not is_markdown and not any("YYYY" in line for line in block[:4]):
        entries += [index for index, line in filled if line.startswith("### ") and section_names_in(line)][:1]
    if not entries and not is_closed:
        return filled[-1][0] + 1  # it runs to the end of the file
    return min(entries, default=None)


def _opens_entry(block: list[str], index: int) -> bool:
    heading = _HEADING.match(block[index])
    if not heading or len(heading[1]) == 1:
        return False
    below = [line for line in block[index + 1 : index + 4] if "YYYY" not in line]
    has_a_count = any(
        found.name == "count" and found.value[:1].isdigit()
        for line in below
        for found in parse_fields(line, 0, LEDGER_FIELDS)
    )
    return bool(has_a_count or split_id(heading[2]) or split_day(heading[2]))

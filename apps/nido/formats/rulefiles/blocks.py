"""A Markdown document as its exact lines, and the blocks that span them. Lines count from 0 here."""

import re
from collections.abc import Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

FRONT_MATTER = re.compile(r"---[ \t]*\r?\n((?:[^\n]*\n)*?)---[ \t]*\r?(?:\n|\Z)")
CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)")
COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
MARKER = re.compile(r"( {0,3})(?:([-*+])|(\d+)([.)]))( {1,4}(?=\S))?")

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LONE_TAG = re.compile(r"(?<![^\r\n])</?(?!pre\b|script\b|style\b)[A-Za-z][\w-]*(?: [^<>\r\n]*)?>[ \t]*(?![^\r\n])")
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")


def lines_of(document: str) -> list[str]:
    return _LINE.findall(document)


@lru_cache(maxsize=16)
def parse(document: str) -> Node:
    if front_matter := FRONT_MATTER.match(document):
        # Blanked, not cut, so that line numbers hold. Its closing dashes would otherwise make a heading.
        document = "\n" * len(lines_of(front_matter[0])) + document[front_matter.end() :]
    # People wrap rules in tags such as <important>, which would take the lines after them for HTML.
    return Node(_PARSER.parse(_LONE_TAG.sub("<?tag?>", document)))


def line_range(node: Node, lines: Sequence[str]) -> tuple[int, int]:
    """Return a block's first line and the line after it, without trailing blank lines."""
    first, end = node.map or (0, 0)
    end = min(end, len(lines))
    while end > first + 1 and not lines[end - 1].strip():
        end -= 1
    return first, end


def is_unclosed(node: Node, lines: Sequence[str]) -> bool:
    """Say whether a fence or comment is never closed, and so would hide whatever is written after it."""
    if node.type == "fence" and node.map:
        return len(lines_of(node.content)) == min(node.map[1], len(lines)) - node.map[0] - 1
    return node.type == "html_block" and node.content.lstrip().startswith("<!--") and "-->" not in node.content


def replace_lines(lines: Sequence[str], first: int, end: int, block: Sequence[str]) -> str:
    """Return the document with the block in place of these lines. Its line ends stay as they are."""
    ends = [_line_end(line) for line in lines[:end] or lines[:1]]
    newline = next((found for found in reversed(ends) if found), "\n")
    before, after = "".join(lines[:first]), "".join(lines[end:])
    if after or not lines or _line_end(lines[-1]):
        return before + "".join(line + newline for line in block) + after
    if first == len(lines):
        return newline.join([before, *block])
    return before + newline.join(block) if block or not first else before.removesuffix(_line_end(lines[first - 1]))


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]

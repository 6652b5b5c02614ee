"""Adding one item to an instruction file, a README or a skill. Every other byte stays as it was."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FRONT_MATTER = re.compile(r"---\r?\n.*?\n---\r?(?:\n|$)", re.DOTALL)
_LIST_MARKER = re.compile(r" {0,3}(?:([-*+])|(\d+)([.)]))")
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)")
_IMPORT = re.compile(r"(?<![\w`])@[\w~./\\-][^\s`]*?(?=[.,;:!?)\]]*(?:[\s`]|$)|[^\x00-\x7f])")
_BLOCK_OPENING = re.compile(r"[#>]|[-*+](?=\s)|~~~|```|\[(?=[ xX]\])")


@dataclass(frozen=True)
class Item:
    text: str
    details: tuple[str, ...] = ()  # nested under it


def inert(text: str) -> str:
    """One line that is only text: no import, command, substitution, comment or new block."""
    text, pieces, position = " ".join(text.split()), [], 0
    for span in _CODE_SPAN.finditer(text):
        pieces += [_inert_prose(text[position : span.start()]), span[0]]
        position = span.end()
    text = "".join([*pieces, _inert_prose(text[position:])])
    # A skill runs and substitutes these even inside code.
    text = re.sub(r"!(?=`)", "! ", text).replace("```!", "``` !")
    text = re.sub(r"(?<!\\)\$(?=ARGUMENTS|\d|\{CLAUDE_)", r"\\$", text)
    return f"\\{text}" if _BLOCK_OPENING.match(text) and not _CODE_SPAN.match(text) else text


def add_item(document: str, headings: Sequence[str], item: Item, *, numbered: bool = False) -> str:
    """Put the item at the end of the list under one of these headings, or under the first as a new section."""
    lines, tokens = _parse(document)
    section = _section(tokens, headings)
    lists = [token for token in section or tokens if token.level == 0 and token.type.endswith("_list_open")]
    if numbered and (steps := [token for token in lists if token.type == "ordered_list_open"]):
        return _extend_list(lines, section or tokens, max(steps, key=lambda token: len(range(*_span(token)))), item)
    if section and lists:
        return _extend_list(lines, section, lists[-1], item)
    bullet = next((token.markup for token in tokens if token.type == "bullet_list_open"), "-")
    block = _render(item, "1." if numbered else bullet, bullet)
    if section:
        return _insert(lines, _end(lines, max(_span(token)[1] for token in section)), ["", *block])
    return append(document, [f"## {headings[0]}", "", *block])


def append(document: str, block: Sequence[str]) -> str:
    lines, tokens = _parse(document)
    opening = [""] if lines and lines[-1].strip() else []
    last = tokens[-1] if tokens else None
    if last and last.type == "fence" and last.level == 0 and _is_unclosed(last):
        return _insert(lines, _span(last)[0], [*block, ""])  # at the end, it would be code and not a rule
    return _insert(lines, len(lines), [*opening, *block])


def new_skill(name: str, description: str) -> str:
    front_matter = yaml.safe_dump(
        {"name": name, "description": description[:1024]}, allow_unicode=True, sort_keys=False, width=2000
    )
    return f"---\n{front_matter}---\n"


def _inert_prose(prose: str) -> str:
    return _IMPORT.sub(r"`\g<0>`", re.sub(r"(?<!\\)(`|<(?=[!/?A-Za-z]))", r"\\\1", prose))


def _parse(document: str) -> tuple[list[str], list[Token]]:
    front_matter = _FRONT_MATTER.match(document)
    # Blanked, not cut, so that line numbers hold. Its closing dashes would otherwise make a heading.
    body = "\n" * front_matter[0].count("\n") + document[front_matter.end() :] if front_matter else document
    return _LINE.findall(document), MarkdownIt("commonmark").parse(body)


def _section(tokens: list[Token], headings: Sequence[str]) -> list[Token]:
    """From the heading to the next heading of any depth."""
    starts = [index for index, token in enumerate(tokens) if token.type == "heading_open" and token.level == 0]
    ends = dict(zip(starts, [*starts[1:], len(tokens)], strict=False))
    for heading in headings:
        for start in starts:
            if tokens[start + 1].content.strip().casefold() == heading.casefold():
                return tokens[start : ends[start]]
    return []


def _extend_list(lines: list[str], tokens: list[Token], opening: Token, item: Item) -> str:
    first, end = _span(opening)
    items = [t for t in tokens if t.type == "list_item_open" and t.level == 1 and first <= _span(t)[0] < end]
    markers = [found for token in items if (found := _LIST_MARKER.match(lines[_span(token)[0]]))]
    bullet, number, delimiter = markers[-1].groups()
    counts_up = len(markers) == 1 or markers[0][2] != number
    marker = bullet or f"{int(number) + counts_up}{delimiter}"
    is_loose = len(items) > 1 and not lines[_span(items[-1])[0] - 1].strip()
    return _insert(lines, _end(lines, end), [*([""] if is_loose else []), *_render(item, marker, bullet or "-")])


def _render(item: Item, marker: str, bullet: str) -> list[str]:
    return [f"{marker} {item.text}", *(f"{' ' * (len(marker) + 1)}{bullet} {detail}" for detail in item.details)]


def _insert(lines: list[str], position: int, block: Sequence[str]) -> str:
    ends = [line[len(line.rstrip("\r\n")) :] for line in lines[:position] or lines]
    newline = next((end for end in reversed(ends) if end), "\n")
    before, after = "".join(lines[:position]), "".join(lines[position:])
    if before and not before.endswith(("\n", "\r")):
        return before + newline + newline.join(block)
    return before + newline.join(block) + newline + after


def _span(token: Token) -> tuple[int, int]:
    return (token.map[0], token.map[1]) if token.map else (0, 0)


def _end(lines: list[str], end: int) -> int:
    """A block's span takes in the blank lines after it."""
    end = min(end, len(lines))
    while end and not lines[end - 1].strip():
        end -= 1
    return end


def _is_unclosed(fence: Token) -> bool:
    first, end = _span(fence)
    return len(fence.content.splitlines()) == end - first - 1

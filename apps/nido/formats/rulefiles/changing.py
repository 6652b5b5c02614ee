"""Replacing or removing one rule. Both raise ValueError if the document does not hold that rule at that line."""

import re

from nido.formats.rulefiles.adding import Item, bullet_character, render_item
from nido.formats.rulefiles.blocks import MARKER, lines_of, replace_lines
from nido.formats.rulefiles.outline import CHECKBOX, Block, Rule, Section, sections_in

_CELL = re.compile(r"(?:\\.|[^|\\])+")


def replace_rule(document: str, rule: Rule, item: Item) -> str:
    lines, bullet = lines_of(document), bullet_character(document)
    _, block, rule = _find_rule(sections_in(document), rule)
    old = lines[rule.line - 1].rstrip("\r\n")
    if rule.is_item and (marker := MARKER.match(old)):
        box = "[ ] " if CHECKBOX.match(old[marker.end() :]) and not CHECKBOX.match(item.text) else ""
        new = render_item(
            Item(box + item.text, item.details), marker[0] + ("" if marker[5] else " "), marker[2] or bullet
        )
    elif block.kind == "table":
        new = [_replace_table_cell(old, item)]
    else:
        is_plain = not item.details and not CHECKBOX.match(item.text)
        new = [item.text] if is_plain else render_item(item, f"{bullet} ", bullet)
        new = [f"> {line}" for line in new] if block.kind == "blockquote" else new
    return replace_lines(lines, rule.line - 1, rule.end_line, new)


def remove_rule(document: str, rule: Rule) -> str:
    lines, sections = lines_of(document), sections_in(document)
    section, block, rule = _find_rule(sections, rule)
    first, end = rule.line - 1, rule.end_line
    if block.kind == "table" and len(block.rules) == 1:
        first, end = block.first, block.end
    following = next((later for later in sections if later.first >= end), None)
    if not "".join(lines[end : following.first if following else None]).strip():
        for heading in (section, *(parent for parent in reversed(section.parents) if parent.depth > 1)):
            has_subsection = following and following.depth > heading.depth
            if not heading.depth or has_subsection or "".join(lines[heading.body : first]).strip():
                break
            first = heading.first
    if not "".join(lines[end:]).strip():
        while first and not lines[first - 1].strip():
            first -= 1
    elif not first or not lines[first - 1].strip():
        while not lines[end].strip():
            end += 1
    elif block.kind == "ordered_list" and first == block.first and end in block.items and first != section.body:
        return replace_lines(lines, first, end, [""])  # only "1." can start a list right under a line of prose
    return replace_lines(lines, first, end, [])


def _find_rule(sections: list[Section], wanted: Rule) -> tuple[Section, Block, Rule]:
    for section in sections:
        for block in section.blocks:
            for rule in block.rules:
                if (rule.line, rule.text) == (wanted.line, wanted.text):
                    return section, block, rule
    raise ValueError(f"Line {wanted.line} does not hold that rule.")


def _replace_table_cell(row: str, item: Item) -> str:
    """Put the item in the row's longest cell, which is taken to hold the rule."""
    cell = max(_CELL.finditer(row), key=lambda found: len(found[0].strip()))
    text = " ".join([CHECKBOX.sub("", item.text), *item.details]).replace("|", r"\|")
    return row[: cell.start()] + cell[0].replace(cell[0].strip(), text) + row[cell.end() :]

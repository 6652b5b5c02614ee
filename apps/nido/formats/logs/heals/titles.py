"""Choosing an entry's title, which is never only a category such as `correction`."""

import re
from collections.abc import Iterable

from nido.formats.logs.markdown.fields import BULLET, label_and_value
from nido.formats.logs.vocabulary import CATEGORIES, normalise_label, to_half_width

_LONGEST_TITLE = 300
_SHORT_SLUG = re.compile(r"[\[`]?[^\W_]{1,20}(?:[_-][^\W_]{1,20})?[\]`]?", re.ASCII)
_PREFIX = re.compile(r"[\[(`*]*+([\w -]{1,30}?)(?:[\])][*:]*+|[`*]*+(?:[:：]| [-–—|]))[*\s]++(?=\S)")


def is_category(text: str) -> bool:
    """Say whether text is empty or holds only categories, with any numbers and any remark in brackets."""
    if len(text) > 100:
        return False
    parts = re.split(r"[/|,+&:]| and | - ", re.sub(r"(?<=\w) ?\(.*\)$|\d", "", to_half_width(text)))
    return all(not part or {part, part.removesuffix("s")} & CATEGORIES for part in map(normalise_label, parts))


def is_short_slug(heading: str) -> bool:
    """Say whether a heading has the form of a category: one word, or two that are joined as in `best_practice`."""
    return bool(_SHORT_SLUG.fullmatch(heading))


def strip_category(heading: str) -> str:
    """Return a heading without the category that it starts with, as in `[correction] Use pnpm`."""
    prefix = _PREFIX.match(heading)
    has_category = prefix and not prefix[1].isdigit() and is_category(prefix[1])
    return heading[prefix.end() :] if prefix and has_category else heading


def choose_title(heading: str, texts: Iterable[str]) -> str:
    """Return the heading or, if that is a category, the first paragraph of the texts that is not."""
    if not is_category(heading):
        return heading[:_LONGEST_TITLE]
    for text in texts:
        lines = [line for line in text.split("\n") if not line.strip() or not _only_names_a_category(line)]
        paragraph = re.sub(rf"^{BULLET}|(?m:^```.*)", "", "\n".join(lines).strip()).strip().split("\n\n")[0]
        if paragraph:
            return strip_category(" ".join(paragraph.split()))[:_LONGEST_TITLE]
    return ""


def _only_names_a_category(line: str) -> bool:
    label, value = label_and_value(line) or ("", line)
    return normalise_label(label) == "category" or (any(map(str.isalpha, value)) and is_category(value))

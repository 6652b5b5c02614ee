import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def relative_links(page):
    """Return the file and the fragment of each relative link and picture."""
    inline = [child for token in parse(page) for child in token.children or []]
    urls = [urlsplit(url) for token in inline if (url := token.attrGet("href") or token.attrGet("src"))]
    return [((page.parent / url.path).resolve() if url.path else page, url.fragment) for url in urls if not url.scheme]


def anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    headings = [text.content for opening, text in pairwise(parse(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_picture_resolves(page):
    for target, fragment in relative_links(page):
        assert target.exists()
        assert not fragment or fragment in anchors(target)


def test_every_page_and_picture_is_linked_from_another_page():
    linked = {target for page in PAGES for target, _ in relative_links(page) if target != page}

    assert {*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/**/*.png")} - linked == set()

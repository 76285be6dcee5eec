"""The README and the pages under docs/, taken apart."""

from functools import cache

import pytest
from markdown_it import MarkdownIt
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inline(page, *kinds):
    return [each for token in tokens(page) for each in token.children or () if each.type in kinds]


def blocks(*languages):
    """As test parameters, named by page and line. An indented block's language is ""."""
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in tokens(page)
        if token.type in ("fence", "code_block") and token.info in languages
    ]


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

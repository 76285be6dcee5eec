"""The README and the pages under docs/, taken apart."""

import os
import re
import subprocess
from functools import cache
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARK = re.compile(r"<!-- (file:|blocks:|run by|not run:) (.+) -->")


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


def steps(page):
    """Each block, with the two parts of the comment above it."""
    for before, token in pairwise(tokens(page)):
        if token.type == "fence":
            mark = MARK.match(before.content) if before.type == "html_block" else None
            yield token, *(mark.groups() if mark else (None, None))


def has_steps(page):
    return any(t.info == "sh" and mark in (None, "blocks:") for t, mark, _ in steps(page))


def follow(page, folder, programs, **environment):
    """Do as the page says, with these programs on the path. It gives what each block printed."""
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"} | environment
    printed, place = [], folder / ".place"
    for token, mark, detail in steps(page):
        if mark == "file:":
            (folder / detail).write_text(token.content)
        elif token.info == "sh" and mark in (None, "blocks:"):
            done = subprocess.run(
                ["bash", "-ec", f"trap 'pwd > {place}' EXIT\n{token.content}"],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode == bool(mark), done.stdout
            assert not mark or f"BLOCKED by {detail}" in done.stdout, done.stdout
            folder = Path(place.read_text().strip())
            printed.append(done.stdout)
    return printed

"""What a page points to is there."""

import re
from itertools import pairwise

from manual import PAGES, each_page, inline, tokens
from support import ROOT

# A path in the checkout, without a placeholder. examples/libero and src/lerobot are upstream's.
OURS = re.compile(
    r"(?<![\w/~.-])(?:\./)?((?:config|docs|envs|examples(?!/libero)|perf|profiles|src(?=/s)|tests)/[\w./*-]*)(?![\w<{/.-])"
)


def targets(page):
    links = [
        each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")
    ]
    return [link for link in links if "://" not in link]


def anchors(page):
    titles = [b.content for a, b in pairwise(tokens(page)) if a.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for link in targets(page):
        file, _, anchor = link.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), link
        assert not anchor or anchor in anchors(path), link


@each_page
def test_paths_in_the_checkout_exist(page):
    code = [token for token in tokens(page) if token.info in ("sh", "bash")]
    for token in (*code, *inline(page, "code_inline")):
        for path in OURS.findall(token.content):
            assert any(ROOT.glob(path.rstrip("./"))), path


def test_every_page_is_linked_from_another():
    linked = {
        (page.parent / t.partition("#")[0]).resolve() for page in PAGES for t in targets(page)
    }
    assert not [page.name for page in PAGES[1:] if page.resolve() not in linked]

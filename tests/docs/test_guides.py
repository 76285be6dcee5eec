"""The manual's commands, run as they are written. `tests/install` follows the tutorial."""

import re
import subprocess

import pytest
from campaigns import BIN
from manual import PAGES, each_page, follow, has_steps, steps
from support import ROOT

GUIDES = [page for page in PAGES if has_steps(page) and page.name != "tutorial.md"]


@pytest.mark.thorough
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_works_as_written(page, tmp_path):
    printed = "".join(follow(page, tmp_path, BIN))
    for token, _, _ in steps(page):
        for headline in re.findall("^BLOCKED by.*", token.content, re.M):
            assert headline in printed


@pytest.mark.slow
def test_the_guides_benchmark_conforms(tmp_path):
    page = ROOT / "docs/guides/add-a-benchmark.md"
    [source] = (token.content for token, _, name in steps(page) if name == "reach.py")
    (tmp_path / "reach.py").write_text(source)
    test = "class TestReach(Conformance):\n    settings = {'name': 'reach.py:Reach'}"
    (tmp_path / "test_it.py").write_text(f"from sweepgate.conformance import Conformance\n{test}")
    subprocess.run([BIN / "pytest", "-q", "--basetemp", tmp_path / "t"], cwd=tmp_path, check=True)


@each_page
def test_commands_that_are_not_run_here_name_a_test_or_a_reason(page):
    assert not [token.content for token, *_ in steps(page) if token.info in ("bash", "console")]
    for _, mark, detail in steps(page):
        assert mark != "run by" or (ROOT / detail).is_file(), detail


def test_the_architecture_page_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition("| folder | job |")[2].partition("\n\n")[0]
    named = re.findall(r"`(\w+)`", "".join(row.split("|")[1] for row in table.split("\n")[1:]))
    folders = {path.parent.name for path in ROOT.glob("src/sweepgate/*/__init__.py")}
    assert set(named) == folders - {"demo"}

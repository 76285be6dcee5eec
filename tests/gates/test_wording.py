"""Every finding that warns or blocks has a short headline and a next step."""

import ast

import pytest
from support import ROOT

from sweepgate.gates.finding import HEADLINE_LENGTH, fault
from sweepgate.report import terminal

TREES = [ast.parse(path.read_text()) for path in ROOT.glob("src/sweepgate/**/*.py")]
CALLS = [node for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Call)]


def calls(*names):
    return [call for call in CALLS if getattr(call.func, "id", "") in names and call.args]


def test_none_is_made_without_them():
    verdicts = {ast.unparse(call.args[0]) for call in calls("Finding")}
    assert verdicts == {"'pass'", "'skipped'", "verdict"}  # the last is in `fault` and its like


def test_a_headline_is_one_short_sentence():
    firsts = [call.args[0] for call in calls("fault", "warning", "untested")]
    headlines = [first.value for first in firsts if isinstance(first, ast.Constant)]
    assert len(headlines) > 60
    for headline in headlines:
        assert len(headline) <= HEADLINE_LENGTH and headline[0].isupper() and headline[-1] == "."
    with pytest.raises(AssertionError):
        fault("x" * (HEADLINE_LENGTH + 1), "seen", "next")


def test_the_terminal_shows_the_three_parts_apart(capsys):
    finding = fault("It is wrong.", "3 of 4 differ", "write\n  a: 1", "Lift", gate="contract")
    terminal.show_findings(terminal.console(), [finding])
    assert capsys.readouterr().out.splitlines() == [
        "BLOCKED by contract (Lift): It is wrong.",
        "  Seen: 3 of 4 differ",
        "  Next: write",
        "      a: 1",
    ]

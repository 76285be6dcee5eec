"""Every table says what its figures are."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from toy_campaigns import TOY, evaluate, toy, write, write_policy

from sweepgate.base.manifest import read_manifest
from sweepgate.campaign.load import load_campaign
from sweepgate.cli import main
from sweepgate.run import planning

pytestmark = pytest.mark.slow

PAIR = {"a": {"weights": "a.pt"}, "b": {"weights": "b.pt"}}
FILES = [
    *(f"tables/{t}.{e}" for t in ("overall", "tasks") for e in ("md", "tex", "csv")),
    "report.html",
]


@pytest.fixture(autouse=True)
def files(in_a_project):
    write_policy()
    write({"a.pt": 0.9, "b.pt": 0.1})


def text(name):
    return Path("results/test", name).read_text()


def test_the_official_protocol_has_no_mark_and_the_tables_give_n():
    outcome = evaluate(toy(PAIR, benchmark={"sequences": None, "max_steps": 12}), page=True)
    assert outcome.results.summary.notes.isna().all() and "notes" not in outcome.said
    assert 'id="notes"' not in text("report.html")
    assert all(
        "90.0 [69.9, 97.2], n=20" in text(name) for name in FILES if name.endswith(("md", "tex"))
    )


def test_each_departure_is_marked_everywhere(capsys):
    osmesa = f"import sys\nsys.path.append({str(TOY.parent)!r})\nimport toy\n"
    osmesa += "class Toy(toy.Filmed):\n    def simulator(self, view, fast=True):\n"
    osmesa += (
        "        point = toy.Point(view)\n        point.renderer = 'osmesa'\n        return point"
    )
    write({"fallback.py": osmesa})
    entries = {**PAIR, "b": {**PAIR["b"], "contract": {"max_steps": 5}, "waive": {"smoke": "why"}}}
    campaign = toy(
        entries, benchmark={"name": "fallback.py:Toy", "max_steps": 8}, diagnostics=["stages"]
    )
    outcome = evaluate(campaign, page=True)
    shared = "10 of the 20 official starts; drawn with the fallback renderer osmesa"
    assert [figure.notes for figure in outcome.figures.values()] == [
        f"step limit 8, not the official 12; {shared}",
        f"step limit 5, not the official 12; {shared}; gate smoke waived",
    ]
    assert "b: step limit 5" in outcome.results.comparisons.notes[0]
    assert "notes" in outcome.results.diagnoses
    assert main(["status"]) == main(["compare", "results/test", "results/test"]) == 0
    status, compared = capsys.readouterr().out.split("A: results")
    for note in outcome.figures["b"].notes.split("; "):
        assert all(note in said for said in (*map(text, FILES), outcome.said, status, compared))
    assert re.search(r"\| a \| 90.0 .*, n=10 \(a,b,c\) \|", text("tables/overall.md"))


def test_one_that_is_blocked_after_its_sweep_is_marked_and_beats_nobody():
    write({"a.pt": 0.6})
    entries = {**PAIR, "a": {**PAIR["a"], "anchor": "anchor.csv"}}
    write({"anchor.csv": 'task,successes,episodes\nreach,1.140,"1.500"'})
    outcome = evaluate(toy(entries, benchmark={"sequences": 400}), page=True)
    assert outcome.status == 1 and "on the full sweep" in outcome.said
    assert outcome.figures["a"].notes.startswith("BLOCKED by anchor")
    assert all("BLOCKED by anchor" in text(name) for name in FILES)
    assert outcome.results.comparisons.empty and main(["verify", "results/test"]) == 0


def test_the_tables_follow_the_installed_analysis(monkeypatch):
    def interval(outcome):
        return outcome.figures["a"].low, outcome.figures["a"].high

    with monkeypatch.context() as older:
        older.setattr(planning, "installed_digest", lambda: "older")
        older.setattr("sweepgate.analysis.intervals.wilson", lambda rate, *_: (rate, rate))
        before = interval(evaluate(toy(PAIR)))
    outcome = evaluate(toy(PAIR))
    assert outcome.jobs == ["aggregate"]
    assert interval(outcome) == pytest.approx((0.5958, 0.9821), abs=1e-4) != before


def test_the_analysis_is_part_of_the_installed_digest(monkeypatch, tmp_path):
    monkeypatch.setattr(planning, "SWEEPGATE", "copy")
    digests = set()
    for source in "Z = 1", "Z = 2":
        write({"copy/analysis/intervals.py": source})
        digests.add(planning.installed_digest.__wrapped__())
    assert len(digests) == 2


@pytest.mark.parametrize("flags", [[], ["--benchmark", "robosuite"]])
def test_init_gives_the_users_own_policy_the_official_step_limit(flags):
    assert main(["init", "mine", *flags]) == 0
    campaign = load_campaign(Path("mine/campaign.yaml"))
    assert campaign.benchmark.max_steps is None
    assert not flags or campaign.checkpoints["mine"].contract.max_steps is None


def test_a_number_of_sequences_in_quotes_is_a_number():
    assert evaluate(toy(PAIR, benchmark={"sequences": "20"})).figures["a"].n == 20


def test_a_benchmark_without_cameras_gets_no_video_and_no_complaint(caplog, capsys):
    assert "IndexError" not in evaluate(toy(PAIR)).said
    assert read_manifest(Path("results/test"))["videos"] == []
    assert main(["video", "results/test", "b", "0"]) == 1
    assert "has no camera" in capsys.readouterr().err


class TestRealTrials:
    ENTRIES = {"020000": PAIR["a"], "b": PAIR["b"]}

    def fill_in(self, change=lambda row: row, last=()):
        rows = list(csv.DictReader(text("real-trials.csv").splitlines()))
        filled = [change(row | {"success": 1}) for row in rows]
        with Path("trials.csv").open("w") as stream:
            csv.writer(stream).writerows([filled[0], *(row.values() for row in filled), last])

    def calibrate(self):
        outcome = evaluate(toy(self.ENTRIES, calibration={"trials": "trials.csv"}))
        table = outcome.results.calibration
        return outcome, {} if table is None else dict(
            zip(table.checkpoint, table.trials, strict=True)
        )

    @pytest.fixture(autouse=True)
    def drawn(self, files):
        evaluate(toy(self.ENTRIES, calibration={"draw": 4}))

    @pytest.mark.parametrize(
        "total", [["Total", "", "", "", "", 8], ["", "", "", "", "Total:", "100%"]]
    )
    def test_a_sheet_that_a_spreadsheet_has_saved(self, total):
        self.fill_in(lambda row: row | {"checkpoint": row["checkpoint"].lstrip("0")}, total)
        outcome, trials = self.calibrate()
        assert (outcome.status, trials) == (0, {"020000": 4, "b": 4})

    @pytest.mark.parametrize("labelled", [True, False])
    @pytest.mark.parametrize("change", [{"b.pt": 0.5}, {"offset": 0.0001}])
    def test_trials_of_the_old_model_calibrate_no_new_one(self, labelled, change):
        write_policy(
            "def load(w):\n"
            "    offset = w.stem == 'b' and float(open('offset').read())\n"
            "    return Rated(float(w.read_text()) + offset)"
        )
        write({"offset": 0})
        shutil.rmtree("results")
        evaluate(toy(self.ENTRIES, calibration={"draw": 4}))
        self.fill_in(lambda row: {key: row[key] for key in row if labelled or key != "model"})
        write(change)
        outcome, trials = self.calibrate()
        assert (outcome.status, trials) == (1, {"020000": 4})
        label = re.search(
            r"4 trials of b were made with another model.* write (\S+) in", outcome.said
        )[1]
        self.fill_in(lambda row: row | {"model": label} if row["checkpoint"] == "b" else row)
        assert self.calibrate()[1] == {"020000": 4, "b": 4}

"""After any history, the tables are those of a fresh campaign, or say that they are not."""

import os
import random
import shutil
import signal
import warnings
from pathlib import Path

import pytest
from toy_campaigns import evaluate, toy, write, write_policy

import sweepgate

pytestmark = pytest.mark.slow

LOAD = """
import os, helper
def load(weights):
    rate = float(weights.read_text()) + float(weights.with_name("stats").read_text())
    return Rated(rate + helper.RATE + float(os.environ["RATE"]))
"""
STEPS = 7


class Project:
    def __init__(self, seed, monkeypatch):
        self.random, self.monkeypatch = random.Random(seed), monkeypatch
        self.entry, self.keys, self.benchmark, self.more, self.step = "r", {}, {}, {}, 2
        write_policy(LOAD)
        write({"run/1.pt": 0.1, "run/2.pt": 0.3, "run/stats": 0, "helper.py": "RATE = 0"})
        monkeypatch.setenv("RATE", "0")

    @property
    def campaign(self):
        return toy(
            {self.entry: {"weights": "run/*.pt", **self.keys}},
            benchmark=self.benchmark,
            **self.more,
        )

    def edit(self):
        rate, weights = self.random.choice([0, 0.1, 0.2]), self.random.choice(self.weights())
        self.random.choice(
            [
                lambda: write({"run/stats": rate}),
                lambda: write({"helper.py": f"RATE = {rate}"}),
                lambda: write({weights: 0.4 + rate}),
                lambda: self.monkeypatch.setenv("RATE", str(rate)),
            ]
        )()

    def weights(self):
        return sorted(map(str, Path("run").glob("*.pt")))

    def rotate(self):
        Path(self.weights()[0]).unlink()
        self.step += 1
        write({f"run/{self.step}.pt": self.random.choice([0, 0.2, 0.4])})

    def waive(self):
        claims = {}, {"expect": 1}, {"expect": 1, "waive": {"smoke": "an early checkpoint"}}
        self.keys = claims[(claims.index(self.keys) + 1) % 3]

    def resettle(self):
        self.entry, self.more = (
            self.random.choice("rs"),
            {"seeds": self.random.choice([[0], [0, 1]])},
        )
        self.benchmark = self.random.choice([{}, {"sequences": 20}, {"max_steps": 3}])

    def in_mid_run(self, action):
        left = [self.random.randrange(4)]

        def before(job):
            left[0] -= 1
            if left[0] == -1:
                action()

        return before


def tables(results, names):
    def own(table, *columns):
        if table is None:
            return []
        return (
            table[table[list(columns)].isin(names).all(axis=1)].to_csv(index=False).splitlines()[1:]
        )

    rollouts = (
        results.rollouts if results.rollouts is None else results.rollouts.drop(columns="seconds")
    )
    return own(rollouts, "checkpoint"), sorted(own(results.summary, "checkpoint"))


def check_against_a_fresh_campaign(project, outcome):
    shutil.move("results", "kept")
    fresh = evaluate(project.campaign)
    expected, entries = fresh.results, sweepgate.load("kept/test").manifest["checkpoints"]
    names = list(expected.manifest["checkpoints"])
    assert [name for name in entries if not entries[name]["gone"]] == names
    assert tables(sweepgate.load("kept/test"), names) == tables(expected, names)
    assert outcome.status == fresh.status or any(
        e["gone"] and e["blocked"] for e in entries.values()
    )
    shutil.rmtree("results")
    shutil.move("kept", "results")
    for name, figure in outcome.figures.items():
        assert ("no longer on disk" in figure.notes) == (name not in names)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 8))]
)
def test_random_histories(monkeypatch, seed):
    project = Project(seed, monkeypatch)
    check_against_a_fresh_campaign(project, evaluate(project.campaign))
    for _ in range(STEPS):
        project.random.choice([project.edit, project.rotate, project.waive, project.resettle])()
        if (blow := project.random.choice([None, None, "kill", "edit"])) == "kill":
            outcome = evaluate(
                project.campaign, project.in_mid_run(lambda: os.kill(os.getpid(), signal.SIGKILL))
            )
            if outcome.status < 0:
                with warnings.catch_warnings(action="ignore"):
                    assert sweepgate.load("results/test").manifest["out_of_date"]
                continue
        elif blow:
            evaluate(project.campaign, project.in_mid_run(lambda: write({"run/stats": 0.3})))
        check_against_a_fresh_campaign(project, evaluate(project.campaign))

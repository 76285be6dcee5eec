"""Campaigns on the numpy benchmark, in a folder that stands for a user's project."""

import gc
import itertools
import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from campaigns import run_round
from support import ROOT

import sweepgate
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.campaign.load import campaigns_of
from sweepgate.report import aggregate as aggregating
from sweepgate.report import joined
from sweepgate.workflow.head import plan
from sweepgate.workflow.job import RECEIPTS

TOY = ROOT / "tests" / "toy.py"
# It needs numpy alone, so that it runs in any interpreter.
RATED = """
import numpy as np

class Rated:
    def __init__(self, rate):
        self.rate = float(rate)

    def tries(self, observation):
        return observation["lot"][0] < self.rate

    def act(self, observation):
        way = (observation["goal"] - observation["hand"]) / 0.05
        if not self.tries(observation):
            way = way + 3
        return np.array([*np.clip(way, -1, 1), 1.0 if np.abs(way).max() <= 1 else -1.0])
"""
FROM_WEIGHTS = "def load(weights): return Rated(weights.read_text())"
_ticks = itertools.count()


def toy(checkpoints=None, **overrides):
    """`benchmark` is merged, and the rest replaced."""
    benchmark = {"name": f"{TOY}:Toy", "sequences": 10} | overrides.pop("benchmark", {})
    checkpoints = checkpoints or {"a": {}}
    return {
        "campaign": "test",
        "benchmark": benchmark,
        "checkpoints": {n: {"policy": "policy.py:load", **c} for n, c in checkpoints.items()},
        **overrides,
    }


def faulty(fault, of="Toy", **settings):
    """The `benchmark` of a campaign whose adapter has that fault of `faulty_benchmarks.py`."""
    options = {"fault": fault, "of": f"{TOY}:{of}"}
    return {"name": "faulty_benchmarks:load", "options": options, **settings}


def write(files):
    """Each file is dated a minute back, as one that its writer has done with."""
    for name, text in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        # No person edits a file twice in a second, which is all that Python's cache can tell.
        earliest = path.stat().st_mtime + 1 if path.suffix == ".py" and path.exists() else 0
        path.write_text(dedent(str(text)))
        then = max(time.time() - 60 + next(_ticks) / 1000, earliest)
        for each in path, *(p for p in path.parents if not p.is_absolute() and p.name):
            os.utime(each, (then, then))


def set_rate(file, rate):
    write({file: f"RATE = {rate}" if file.endswith(".py") else rate})


def add_to_path(monkeypatch, folder):
    monkeypatch.setenv("PYTHONPATH", os.path.abspath(folder))  # noqa: PTH100
    monkeypatch.syspath_prepend(os.environ["PYTHONPATH"])


def write_policy(load=FROM_WEIGHTS, name="policy.py"):
    write({name: RATED + dedent(load)})


@dataclass(frozen=True)
class Outcome:
    status: int
    said: str  # on the terminal
    jobs: list  # "fidelity", "gates a", "shard a", "aggregate"

    @property
    def results(self):
        return self.of("test")

    def of(self, campaign):
        return sweepgate.load(f"results/{campaign}")

    @property
    def figures(self):
        """Each checkpoint's row of the summary, for the first suite."""
        if (summary := self.results.summary) is None:
            return {}
        rows = summary.query("metric == 'success_rate' and task.isna()").fillna({"notes": ""})
        return {row.checkpoint: row for row in rows.drop_duplicates("checkpoint").itertuples()}

    @property
    def scores(self):
        return {name: round(row.value, 6) for name, row in self.figures.items()}


def evaluate(campaign=None, before=lambda job: None, page=False, **machines):
    """Run it in the working directory as the workflow would, in a new process but without the
    seconds that Snakemake and each job take to start. `before` is told of each job in turn."""
    with tempfile.TemporaryDirectory() as folder:
        said, jobs = Path(folder, "said"), Path(folder, "jobs")
        jobs.touch()

        def job(name):
            with jobs.open("a") as stream:
                print(name, file=stream)
            before(name)

        def child():
            gc.freeze()
            sys.stdout = sys.stderr = said.open("w", buffering=1)
            if not page:
                aggregating._write_page = lambda folder, _: folder / "gates.parquet"
                joined._write_page = lambda folder, *_: folder / "gates.parquet"
            try:
                _workflow(campaign or toy(), job, machines)
            except SweepgateError as error:
                sys.exit(f"sweepgate: {error}")

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        print(said.read_text())
        return Outcome(process.exitcode, said.read_text(), jobs.read_text().splitlines())


def _workflow(campaign, job, machines):
    head = plan(campaigns_of(campaign, "the campaign"), None)
    for each in head.runs:
        each.run = each.schedule.run = each.run.model_copy(update=machines)
    head.begin()
    for each in head.runs:
        if not each.schedule.up_to_date:
            _jobs(each, lambda name, label=each.run.label: job(f"{label}: " * head.joins + name))
    if head.joins and not head.up_to_date:
        job("join")
        joined.join(head.results, run := head.wildcards["run"])
        write_text(head.results / ".runs" / run / RECEIPTS / "join", "")
    head.finish(jobs_failed=False)


def _jobs(head, job):
    head.run.logs.mkdir(parents=True)
    for stage in "gates", "sweep":
        for jobs in itertools.takewhile(bool, (head.round(stage, n) for n in itertools.count())):
            run_round(head.run, jobs, job, lambda *kind: head.needs(*kind).threads)
    job("aggregate")
    aggregating.aggregate(head.run)
    write_text(head.receipt, "")

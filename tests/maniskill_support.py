"""ManiSkill runs in the interpreter that `$MANISKILL_PYTHON` names."""

import json
import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from support import ROOT

from sweepgate.campaign.model import BenchmarkSettings, Checkpoint
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner

PYTHON = os.environ.get("MANISKILL_PYTHON")
FOLDER = ROOT / "tests" / "maniskill"
MOVING = {"control_mode": "pd_ee_delta_pos", "obs_mode": "state_dict"}


def settings(*suites, **rest):
    return {"name": "maniskill", "python": PYTHON, "suites": list(suites) or None, **rest}


def load(*suites, **rest):
    return open_benchmark(BenchmarkSettings(**settings(*suites, **rest)))


def stock(*words):
    command = [PYTHON, FOLDER / "stock.py", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr[-2000:]


def stock_loop(task, starts, limit, options):
    """For each start: success, steps, a digest of what the policy was shown, and CPU-seconds."""
    with tempfile.TemporaryDirectory() as folder:
        stock("loop", out := Path(folder, "out"), task, starts, limit, json.dumps(options))
        return json.loads(out.read_text())


def our_loop(task, starts, limit, options):
    """The first three of those, start by start."""
    benchmark = load(task, sequences=starts, max_steps=limit, options=options)
    checkpoint = Checkpoint(policy=f"{FOLDER}/policies.py:load", options={"task": task})
    with (
        tempfile.TemporaryDirectory() as folder,
        Runner(benchmark) as runner,
        closing(Evaluator(runner, checkpoint, Path(folder, "log"))) as evaluator,
    ):
        for sequence in benchmark.sequences():
            [rollout] = evaluator.play(sequence, 0)
            assert not rollout.error, rollout.error
            yield [rollout.outcome == "success", rollout.steps, _digest(evaluator.policy)]


def _digest(policy):
    while not hasattr(policy, "digest"):
        [policy] = (each for each in vars(policy).values() if hasattr(each, "act"))
    return policy.digest.hexdigest()

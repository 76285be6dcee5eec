"""`benchmark.python`: the same benchmark from another interpreter."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from campaigns import new_run
from support import ROOT
from toy_campaigns import TOY, evaluate, toy, write, write_policy

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View
from sweepgate.remote.benchmark import open_benchmark

COUNTING = f"""
import runpy
from pathlib import Path

toy = runpy.run_path({str(TOY)!r})
draw = toy["Point"].draw

def counted(self, side):
    with open("drawn", "a") as tally:
        tally.write("x")
    return draw(self, side)

toy["Point"].draw = counted
load = toy["Filmed"]
"""


@pytest.mark.slow
def test_gates_and_traces_are_those_of_this_process():
    write_policy("def load(weights): return Rated(0.7)")
    contract = {"native_keys": True, "state": {"at": ["eef_position"]}}
    checkpoints = {"a": {"contract": contract}, "teacher": {"policy": "scripted"}}
    seen = []
    for name, where in ("here", {}), ("there", {"python": sys.executable}):
        benchmark = {"name": f"{TOY}:Filmed", **where}
        campaign = toy(checkpoints, benchmark=benchmark, teacher={"export": {"horizon": "full"}})
        outcome = evaluate(campaign | {"campaign": name})
        results = outcome.of(name)
        assert outcome.status == 0 and results.manifest["videos"]
        gates = results.gates[["gate", "verdict", "rollouts"]]
        seen.append([list(results.rollouts["trace_digest"]), gates.to_numpy().tolist()])
    assert seen[0] == seen[1]


def test_a_frame_is_drawn_only_when_read_and_a_crash_costs_one_episode():
    write({"counting.py": COUNTING, "drawn": ""})
    before = set(psutil.Process().children())
    benchmark = open_benchmark(BenchmarkSettings(name="counting.py:load", python=sys.executable))
    with closing(benchmark.simulator(View({"top": 16}))) as simulator:
        simulator.reset(benchmark.sequences()[0])
        start = simulator.state().flat
        for _ in range(3):
            simulator.step(np.ones(4))
            observation = simulator.observe()
        assert Path("drawn").read_text() == ""
        assert observation["top_image"].shape == (16, 16, 3) and Path("drawn").read_text() == "x"
        for reaper in set(psutil.Process().children()) - before:
            for host in reaper.children():
                host.kill()
        with pytest.raises(SweepgateError, match="killed by SIGKILL"):
            simulator.step(np.ones(4))
        simulator.reset(benchmark.sequences()[0])
        assert np.array_equal(simulator.state().flat, start)


@pytest.mark.slow
def test_an_edit_to_what_the_adapter_reads_there_reruns_the_campaign():
    source = f"import runpy, limit\nload = runpy.run_path({str(TOY)!r})['Toy']\n"
    write(
        {
            "adapter.py": source + "load.step_limit = lambda *_: limit.STEPS",
            "limit.py": "STEPS = 12",
        }
    )
    write_policy("def load(weights): return Rated(1)")
    campaign = toy(benchmark={"name": "adapter.py:load", "python": sys.executable})
    assert evaluate(campaign).scores == {"a": 1}
    write({"limit.py": "STEPS = 1"})
    assert evaluate(campaign).scores == {"a": 0}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"python": "no/such/python"}, "benchmark.python: 'no/such/python' was not found"),
        ({"container": "no.sif"}, "benchmark.container: .*no.sif does not exist"),
        ({"python": sys.executable, "suites": ["raech"]}, "did you mean 'reach'"),
        ({"python": "false"}, "the benchmark in false exited with status 1"),
    ],
)
def test_what_does_not_start_is_named_before_any_job(project, settings, words):
    with pytest.raises(SweepgateError, match=words):
        new_run(project, toy({"a": {"policy": "scripted"}}, benchmark=settings))


def test_the_head_planning_and_aggregation_import_no_adapter():
    write({"adapter.py": f"import runpy\nload = runpy.run_path({str(TOY)!r})['Filmed']"})
    write_policy("def load(weights): return Rated(0.5)")
    script = """
import sys
from pathlib import Path
from campaigns import run_campaign
from toy_campaigns import toy

run = run_campaign(Path.cwd(), toy(benchmark={"name": "adapter:load"}))
assert list(run.results.glob("videos/failure-*")) and "adapter" not in sys.modules
"""
    path = f"import sys; sys.path.append({str(ROOT / 'tests')!r})"
    subprocess.run([sys.executable, "-c", path + script], check=True)

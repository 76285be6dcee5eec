"""Which renderer draws, what is said about it, and that a score never mixes two."""

import socket
import sys
from pathlib import Path

import pytest
from campaigns import lift, new_run, rows, run_fidelity_gate, snakemake
from support import shared
from toy_campaigns import TOY, evaluate, toy, write, write_policy
from zoo.faults import DEMO

import sweepgate
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks import egl, renderers
from sweepgate.benchmarks._mujoco import stack
from sweepgate.gates import FIDELITY_GATES, verdicts

pytestmark = pytest.mark.slow

GPU, CPU = "egl (NVIDIA)", "egl (llvmpipe)"
# The machine's name is its renderer's. Each draws in a brightness of its own.
BENCHMARK = f"""
import socket
import sys

sys.path.insert(0, {str(TOY.parent)!r})
import toy

class Point(toy.Point):
    def __init__(self, view):
        super().__init__(view)
        if view.cameras and socket.gethostname() == "blind":
            raise OSError("no renderer")
        self.renderer = self.renderer and socket.gethostname()

    def draw(self, side):
        return super().draw(side) // (1 if "NVIDIA" in self.renderer else 2)

class Bench(toy.Filmed):
    def simulator(self, view, fast=True):
        return Point(view)
"""
POLICY = """
class Seeing(Rated):
    def tries(self, observation):
        self.rate = 0.8 if observation["top_image"].max() > 150 else 0.3
        return super().tries(observation)

def load(weights): return Seeing(0)
"""


@pytest.fixture
def on(monkeypatch):
    write({"bench.py": BENCHMARK})
    write_policy(POLICY)
    return lambda machine: monkeypatch.setattr(socket, "gethostname", lambda: machine)


def filmed(**overrides):
    return toy(benchmark={"name": "bench.py:Bench"}, sweep={"shard_size": 5}, **overrides)


def renderers_of(results):
    return set(results.manifest["benchmark"]["renderer"].split(", "))


def test_the_gates_are_taken_again_where_the_sweep_runs(on):
    on(CPU)
    assert evaluate(filmed(), site="laptop").scores == {"a": 0.3}
    on(GPU)
    moved = evaluate(filmed(seeds=[0, 1]), site="cluster")
    assert (moved.status, moved.scores, moved.figures["a"].n) == (0, {"a": 0.8}, 20)
    assert "gates a" in moved.jobs and renderers_of(moved.results) == {GPU}


def test_the_first_shard_takes_them_again_if_the_head_cannot_tell(on):
    on(CPU)
    evaluate(filmed(), before=lambda job: job.startswith("shard") and sys.exit())
    on(GPU)
    moved = evaluate(filmed())
    assert (moved.status, moved.scores) == (0, {"a": 0.8}) and "gates a" not in moved.jobs


def test_episodes_of_the_other_renderer_are_then_played_again(on):
    on(CPU)
    evaluate(filmed())
    on(GPU)
    moved = evaluate(filmed(seeds=[0, 1]))
    assert (moved.status, moved.scores, moved.figures["a"].n) == (0, {"a": 0.8}, 20)
    assert renderers_of(moved.results) == {GPU}


def test_finished_results_stand_on_another_machine(on):
    on(GPU)
    evaluate(filmed(), site="cluster")
    on(CPU)
    again = evaluate(filmed(), site="laptop")
    assert (again.jobs, again.scores) == ([], {"a": 0.8})
    both = evaluate(filmed(checkpoints={"a": {}, "b": {}}), site="laptop")
    assert both.scores == {"a": 0.8, "b": 0.3}
    for name, renderer in ("a", GPU), ("b", CPU):
        assert f"drawn with {renderer}, unlike others" in both.figures[name].notes
        assert f"{name}: drawn with {renderer}" in both.results.comparisons.notes[0]


def test_a_node_that_has_lost_its_driver_is_refused_and_replaces_no_verdict(on):
    on(GPU)
    evaluate(filmed())
    on(CPU)
    assert f"it draws with {CPU}, not {GPU}" in evaluate(filmed(seeds=[0, 1])).said
    on(GPU)
    mended = evaluate(filmed(seeds=[0, 1]))
    assert "gates a" not in mended.jobs and mended.scores == {"a": 0.8}


def test_a_gpu_job_that_draws_on_the_cpu_is_told_so(on, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1234")
    on(CPU)
    assert "draws on the CPU, with egl (llvmpipe)" in (said := evaluate(filmed()).said)
    assert "a MIG slice cannot draw" in said
    on(GPU)
    assert "draws on the CPU" not in evaluate(filmed(campaign="other")).said


@pytest.mark.parametrize(
    ("library", "variables", "cure"),
    [
        (None, {}, "libEGL_nvidia is missing"),
        ("libEGL_nvidia.so.0", {}, "no vendor file for NVIDIA"),
        ("libEGL_nvidia.so.0", {"__EGL_VENDOR_LIBRARY_FILENAMES": "10_nvidia.json"}, "whole GPU"),
        (None, {"MUJOCO_EGL_DEVICE_ID": "1"}, "unset it"),
    ],
)
def test_the_cure_fits_the_cause(monkeypatch, library, variables, cure):
    monkeypatch.setattr(renderers.ctypes.util, "find_library", lambda name: library)
    for name, value in {"__EGL_VENDOR_LIBRARY_DIRS": "none", **variables}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert cure in renderers.why_in_software(CPU)
    assert renderers.why_in_software(GPU) is None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert renderers.why_in_software(CPU) is None


def test_the_users_egl_device_stands(monkeypatch):
    monkeypatch.setattr(egl, "_handles", lambda: [10, 11, 12])
    monkeypatch.setattr(egl, "_starts", lambda handle: handle != 12)
    monkeypatch.setenv("MUJOCO_EGL_DEVICE_ID", "1")
    assert egl.working_device() == egl.egl_device() == 1
    for wrong in "2", "3", "first":
        monkeypatch.setenv("MUJOCO_EGL_DEVICE_ID", wrong)
        with pytest.raises(SweepgateError, match=f"MUJOCO_EGL_DEVICE_ID is '{wrong}'"):
            egl.working_device()


@pytest.mark.slow
def test_the_cpu_job_needs_no_renderer(project, monkeypatch):
    libero = {"name": "libero", "root": str(shared("data/libero/assets")), "sequences": 1}
    run = new_run(project, {"campaign": "test", "benchmark": libero, "diagnostics": ["lighting"]})
    monkeypatch.setattr(stack, "_driver", lambda: pytest.fail("it asked for a renderer"))
    for gate in FIDELITY_GATES:
        assert not any(finding.blocks for finding in run_fidelity_gate(run, gate))
    assert [gate.name for gate in verdicts.drawing_gates(run)] == ["reset_fidelity", "variants"]
    assert not verdicts.campaign_passed(run)


@pytest.mark.slow
def test_gates_on_egl_and_then_a_sweep_on_osmesa(project):
    benchmark = {"cameras": ["agentview"], "sequences": 2, "max_steps": 40}
    campaign = lift(benchmark=benchmark, checkpoints={"ours": DEMO})
    assert snakemake(project, campaign, "gates", "--cores", 2).returncode == 0
    moved = snakemake(project, campaign, env={"__EGL_VENDOR_LIBRARY_FILENAMES": "none"})
    assert moved.returncode == 0 and "refused" not in moved.stdout, moved.stdout
    results = Path("results/test")
    assert renderers_of(sweepgate.load(results)) == {"osmesa (llvmpipe)"}
    assert all("osmesa" in row["notes"] for row in rows(results, "summary"))

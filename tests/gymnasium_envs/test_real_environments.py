"""Published Gymnasium environments, with a campaign file alone."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from campaigns import BIN
from support import ROOT, shared
from toy_campaigns import evaluate, toy, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

PIXELS = {"obs_type": "pixels_agent_pos"}
NEAR = """
import numpy as np

class load:
    def __init__(self, weights): ...
    def act(self, seen):
        frame = seen["pixels"]["top"] if isinstance(seen["pixels"], dict) else seen["pixels"]
        return np.tile(seen["agent_pos"] * (1 + frame.mean() / 1e4), (150, 1))
"""
# In a process of its own, so that this one never imports a renderer.
DRAWS = """
import numpy as np
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View

aloha = load_benchmark(BenchmarkSettings(name="gymnasium", suites=["gym_aloha/AlohaInsertion-v0"]))
from dm_control.mujoco import Physics

drawn, render, frames = [], Physics.render, []
Physics.render = lambda *a, **k: drawn.append(k["camera_id"]) or render(*a, **k)
for fast in True, False:
    simulator = aloha.simulator(View(dict.fromkeys(aloha.conventions.cameras, (480, 640))), fast)
    simulator.reset(aloha.sequences()[0])
    start = simulator.posture()
    for _ in range(20 if fast else 0):
        simulator.step(aloha.conventions.actions.hold(start))
        seen = simulator.observe()
    if fast:
        assert drawn == [] and seen["angle"].std() > 1 and drawn == ["angle"], drawn
        assert np.allclose(simulator.posture()["left.joints"], start["left.joints"], atol=0.05)
        simulator.reset(aloha.sequences()[0])
    frames.append(simulator.observe()["top"])
assert np.array_equal(*frames) and len(drawn) == 5, drawn
"""


def gym(suite, checkpoint=None, sweep=None, **settings):
    benchmark = {"name": "gymnasium", "suites": [suite], "sequences": 4, **settings}
    return toy({"a": checkpoint or {}}, benchmark=benchmark, sweep=sweep or {})


def in_a_new_interpreter(campaign):
    """Other tests have imported MuJoCo into this one, with no renderer chosen."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(evaluate, campaign).result()


def fetch(**settings):
    weights = shared("data/published/tqc-fetch-reach.npz")
    checkpoint = {"policy": f"{ROOT}/tests/published.py:FetchReach", "weights": str(weights)}
    return gym("FetchReach-v4", checkpoint, **settings)


@pytest.mark.parametrize(
    "suite",
    [
        "gym_pusht:gym_pusht/PushT-v0",
        pytest.param("gym_aloha/AlohaTransferCube-v0", marks=pytest.mark.thorough),
    ],
)
def test_no_gate_crashes_or_needs_a_waiver(suite):
    write({"policy.py": NEAR})
    outcome = in_a_new_interpreter(gym(suite, options=PIXELS))
    passed = set(outcome.results.gates.query("verdict == 'pass'")["gate"])
    assert outcome.status == 0 and passed >= {"reset_fidelity", "tasks", "fast_path", "frames"}
    assert outcome.results.manifest["videos"] and set(outcome.results.rollouts["steps"]) == {300}


def test_aloha_draws_a_camera_only_when_it_is_read_and_holds_its_pose():
    subprocess.run([sys.executable, "-c", DRAWS], check=True)


@pytest.mark.parametrize(
    ("options", "words", "line"),
    [
        (
            {"inverted": "right"},
            "the right arm's actions with the gripper inverted",
            "action: {arms: {right: {gripper: {open: 0, close: 1}}}}",
        ),
        pytest.param(
            {"swapped": True},
            "the two arms swapped",
            "action: {layout: [right.joints, right.gripper, left.joints, left.gripper]}",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_a_fault_of_alohas_arms_is_blocked_and_named(options, words, line):
    checkpoint = {"policy": f"{ROOT}/tests/aloha_policy.py:Transfer", "options": options}
    outcome = in_a_new_interpreter(
        gym("gym_aloha/AlohaTransferCube-v0", checkpoint, options=PIXELS)
    )
    [message] = outcome.results.gates.query("verdict == 'fail'")["message"]
    assert f"expects {words}" in message and message.endswith(f"`contract:`\n  {line}")


def test_the_published_fetch_reach_policy_gets_its_published_return():
    outcome = evaluate(fetch(sequences=100))
    [figure] = outcome.results.summary.query("metric == 'return'").itertuples()
    assert outcome.status == 0 and figure.n == 100 and abs(figure.value + 1.659) < 0.15


def test_panda_gym_leaks_and_gives_the_same_traces_however_it_is_sharded():
    write(
        {
            "policy.py": "class load:\n def __init__(s, w): ...\n def act(s, seen):\n"
            "  return (20 * (seen['achieved_goal'] - seen['observation'][:3])).clip(-1, 1)"
        }
    )
    traces = []
    for size in 4, 1:
        campaign = gym("PandaPush-v3", sweep={"shard_size": size}, cameras=[])
        outcome = evaluate(campaign | {"campaign": f"by-{size}"})
        assert outcome.status == 0 and "each episode gets one" in outcome.said
        traces.append(list(outcome.of(f"by-{size}").rollouts["trace_digest"]))
    assert traces[0] == traces[1]


def python_with(version, *packages):
    """A new environment that has nothing of sweepgate's, not even pydantic."""
    found = [
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
        shutil.which(f"python{version}"),
    ]
    if found[0] is None:
        pytest.skip(f"there is no Python {version}")
    subprocess.run([BIN / "uv", "venv", "--quiet", "--python", found[0], "env"], check=True)
    install = [BIN / "uv", "pip", "install", "--quiet", "--system-certs", "--python", "env"]
    for group in packages:
        subprocess.run([*install, *group.split()], check=True)
    return "env/bin/python"


def same_traces(campaign, **where):
    traces = []
    for name, settings in ("here", {}), ("there", where):
        outcome = evaluate(
            campaign | {"campaign": name, "benchmark": campaign["benchmark"] | settings}
        )
        assert outcome.status == 0
        traces.append(list(outcome.of(name).rollouts["trace_digest"]))
    assert traces[0] == traces[1]
    return outcome.of("there").manifest["benchmark"]["identity"]


def test_python_3_10_with_numpy_1_gives_the_same_traces():
    python = python_with("3.10", "numpy<2 gymnasium-robotics==1.4.2 mujoco==3.3.7")
    identity = same_traces(fetch(cameras=[]), python=python)
    assert identity["python"].startswith("3.10.") and identity["numpy"].startswith("1.")


def test_apptainer_gives_the_same_traces():
    """The image needs gymnasium-robotics 1.4.2 and MuJoCo 3.3.7."""
    if not (image := os.environ.get("GYMNASIUM_IMAGE")):
        pytest.skip("$GYMNASIUM_IMAGE names no Apptainer image")
    same_traces(fetch(cameras=[]), container=image)


def test_robosuite_runs_on_python_3_8_and_every_adapter_is_imported_there():
    python = python_with(
        "3.8",
        "mujoco==3.2.3 numba scipy opencv-python-headless termcolor pillow h5py ruamel.yaml",
        "--no-deps robosuite==1.4.1",
    )
    benchmark = {"name": "robosuite", "sequences": 2, "python": python, "cameras": []}
    teacher = {"episodes": 1}
    outcome = evaluate(toy({"a": {"policy": "scripted"}}, benchmark=benchmark, teacher=teacher))
    assert (outcome.status, outcome.scores) == (0, {"a": 1})
    source = ROOT / "src"
    files = [f for f in source.glob("sweepgate/benchmarks/**/*.py") if "skills" not in f.parts]
    modules = [".".join(file.relative_to(source).with_suffix("").parts) for file in files]
    imports = "import " + ", ".join(name for name in modules if not name.endswith(".osc"))
    subprocess.run([Path(python).absolute(), "-B", "-c", imports], cwd=source, check=True)

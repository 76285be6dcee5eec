"""SimplerEnv and ManiSkill2 through vla-eval, for real, in `$SIMPLER_PYTHON`."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from campaigns import new_run, run_fidelity_gate

from sweepgate.campaign.model import BenchmarkSettings, Checkpoint
from sweepgate.conformance import Conformance
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner

PYTHON, STOCK = os.environ.get("SIMPLER_PYTHON"), Path(__file__).with_name("stock.py")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON, reason="set SIMPLER_PYTHON"),
    pytest.mark.usefixtures("shader_cache"),
]
SIMPLER = "vla_eval.benchmarks.simpler.benchmark:SimplerEnvBenchmark"
DRAWER = {
    "task_name": "google_robot_open_top_drawer",
    "env_name": "OpenTopDrawerCustomInScene-v0",
    "scene_name": "frl_apartment_stage_simple",
    "control_mode": "arm_pd_ee_delta_pose_align_interpolate_by_planner"
    "_gripper_pd_joint_target_delta_pos_interpolate_by_planner",
    "env_build_kwargs": {"robot": "google_robot_static", "control_freq": 3, "sim_freq": 513},
    "init_config": {"robot_x": [0.65, 0.85, 3], "robot_y": [-0.2, 0.2, 3]},
    "max_episode_steps": 6,
}
CUBE = {"tasks": ["PickCube-v0"], "render_resolution": [64, 64]}


def settings(name, params, **rest):
    options = {"benchmark": name, "params": params, "render": "cpu"}
    return {"name": "vla-eval", "python": PYTHON, "options": options, **rest}


@pytest.mark.parametrize(
    ("name", "params"),
    [(SIMPLER, DRAWER), ("vla_eval.benchmarks.maniskill2.benchmark:ManiSkill2Benchmark", CUBE)],
    ids=["drawer", "maniskill2"],
)
def test_episodes_equal_vla_evals_in_any_order(tmp_path, name, params):
    words = [tmp_path / "out", name, json.dumps(params), "3", "8"]
    done = subprocess.run([PYTHON, STOCK, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    benchmark = open_benchmark(
        BenchmarkSettings(**settings(name, params, sequences=3, max_steps=8))
    )
    checkpoint, ours = Checkpoint(policy=f"{STOCK}:load"), {}
    with (
        Runner(benchmark) as runner,
        closing(Evaluator(runner, checkpoint, tmp_path / "log")) as evaluator,
    ):
        for number in 2, 0, 1:
            [rollout] = evaluator.play(benchmark.sequences()[number], 0)
            own = evaluator.policy.model
            ours[number] = [rollout.outcome == "success", rollout.steps]
            ours[number] += [own.first, own.digest.hexdigest()]
    theirs = json.loads((tmp_path / "out").read_text())
    assert [ours[n] for n in range(3)] == theirs
    assert len({first for _, _, first, _ in ours.values()}) == 3


def test_a_bridge_task_without_its_scene_file_is_blocked(tmp_path):
    if list(Path(os.environ["SIMPLER_ROOT"]).glob("*/data/*/stages/bridge_table_1_v1.glb")):
        pytest.skip("this checkout has the file")
    benchmark = settings("simpler", {}, suites=["widowx_stack_cube"], sequences=4)
    findings = run_fidelity_gate(
        new_run(tmp_path, {"campaign": "a", "benchmark": benchmark}), "tasks"
    )
    [blocking] = [finding for finding in findings if finding.blocks]
    assert "the scene's files" in blocking.message


def test_a_whole_scene_passes(tmp_path):
    benchmark = settings("maniskill2", CUBE, sequences=4)
    findings = run_fidelity_gate(
        new_run(tmp_path, {"campaign": "a", "benchmark": benchmark}), "tasks"
    )
    assert {finding.verdict for finding in findings} == {"pass"}
    assert any(finding.evidence.get("drops") for finding in findings)


class TestDrawer(Conformance):
    settings, teacher = settings("simpler", DRAWER | {"max_episode_steps": 113}), None

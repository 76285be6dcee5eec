"""ManiSkill for real, in its own environment."""

import numpy as np
import pytest
from campaigns import new_run, run_fidelity_gate
from maniskill_support import MOVING, PYTHON, load, our_loop, settings, stock, stock_loop

from sweepgate.base.errors import SweepgateError
from sweepgate.conformance import Conformance
from sweepgate.contracts.native import View

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("shader_cache"),
    pytest.mark.skipif(not PYTHON, reason="set MANISKILL_PYTHON"),
]


class TestManiSkill(Conformance):
    settings = settings("PickCube-v1", options={"control_mode": "pd_ee_delta_pose"})
    diagnostics = ("camera", "lighting")

    @pytest.fixture(scope="class")
    @classmethod
    def benchmark(cls):
        """One for all, since its interpreter takes seconds to start."""
        return cls().load()


@pytest.mark.parametrize(
    ("task", "limit", "observed"),
    [("PickCube-v1", 50, "state_dict+rgb"), ("TwoRobotPickCube-v1", 100, "state_dict")],
)
def test_episodes_equal_a_plain_loops(task, limit, observed):
    arguments = task, 2, limit, MOVING | {"obs_mode": observed}
    ours = list(our_loop(*arguments))
    assert ours == [row[:3] for row in stock_loop(*arguments)]
    assert all(row[0] for row in ours) or task.startswith("TwoRobot")  # which it never solves


@pytest.mark.thorough
def test_recorded_trajectories_replay_and_show_a_leaking_reset(project):
    stock("record", project / "demos")
    teacher = {"source": "demos"}

    def findings(gate, **options):
        benchmark = settings(sequences=2, options={"control_mode": "pd_joint_pos", **options})
        run = new_run(project, {"campaign": "test", "benchmark": benchmark, "teacher": teacher})
        return run_fidelity_gate(run, gate)

    assert {finding.verdict for finding in findings("teacher_replay")} == {"pass"}
    assert any(each.clearance.isolate for each in findings("reset_fidelity", reconfigure=False))
    with pytest.raises(SweepgateError, match="holds PickCube-v1 in pd_joint_pos, and the campaign"):
        next(load().demonstrations(project / "demos"))


def test_a_target_pose_holds_still():
    benchmark = load(options={"control_mode": "pd_ee_pose"})
    simulator = benchmark.simulator(View())
    simulator.reset(benchmark.sequences()[0])
    before, hold = simulator.state().robot, benchmark.conventions.actions.hold(simulator.posture())
    for _ in range(5):
        simulator.step(hold)
    assert np.allclose(simulator.state().robot, before, atol=2e-3)


@pytest.mark.parametrize(
    ("suite", "options", "cause"),
    [
        ("PickSingleYCB-v1", {}, "needs the assets 'ycb'.*download_asset PickSingleYCB-v1"),
        ("PickCube-v1", {"robot_uids": "xarm6_robotiq"}, "download_asset xarm6_robotiq"),
    ],
)
def test_a_missing_asset_is_named_and_nothing_prompts(suite, options, cause, monkeypatch, tmp_path):
    monkeypatch.setenv("MS_ASSET_DIR", str(tmp_path))
    with pytest.raises(SweepgateError, match=cause):
        load(suite, options=options)

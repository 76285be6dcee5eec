"""Resets, restores and the fast path, on the real simulator."""

import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sweepgate.base.digests import digest_arrays
from sweepgate.benchmarks._mujoco import stepping
from sweepgate.benchmarks._mujoco.frames import FrameDrawer
from sweepgate.benchmarks.base import Demonstration
from sweepgate.benchmarks.robosuite.options import Options
from sweepgate.benchmarks.robosuite.rig import Rig
from sweepgate.benchmarks.robosuite.tasks import TASKS
from sweepgate.contracts.native import View

pytestmark = pytest.mark.slow

ACTIONS = np.random.default_rng(0).uniform(-1.2, 1.2, (8, 7))
ACTIONS[3, 3:] = 0  # the controller then keeps its last goal, and the gripper its last command
WRIST = View({"robot0_eye_in_hand": 48}, depth=frozenset({"robot0_eye_in_hand"}))


@pytest.fixture(scope="module")
def simulator(robosuite):
    with closing(robosuite().simulator(View())) as simulator:
        yield simulator


def seen(simulator):
    values = {"state": simulator.state().flat, **simulator.observe()}
    return {key: (value.shape, digest_arrays(value)) for key, value in values.items()}


def trace(simulator, actions=ACTIONS):
    steps = [seen(simulator)]
    for action in actions:
        simulator.step(action)
        steps.append(seen(simulator))
    return steps


def test_a_reset_gives_the_same_bits_whatever_ran_before(robosuite, simulator, shipped):
    benchmark = robosuite(suites=["Door", "Lift"], sequences=2)
    door, other_door, lift, other_lift = benchmark.sequences()

    def run(sequence):
        simulator.reset(sequence)
        return trace(simulator)

    first_door = run(door)
    assert run(other_door)[0]["door_pos"] != first_door[0]["door_pos"]
    first_lift = run(lift)
    simulator.restore(next(benchmark.demonstrations(shipped / "lift")).start)
    trace(simulator)
    run(other_door)
    assert run(door) == first_door
    assert run(other_lift) != first_lift
    model = simulator.env.sim.model
    assert run(lift) == first_lift
    assert simulator.env.sim.model is model


def test_numpys_global_generator_is_neither_read_nor_moved(robosuite, simulator):
    sequence, starts = robosuite().sequences()[0], []
    for seed in (1, 2):
        np.random.seed(seed)
        simulator.reset(sequence)
        starts.append(trace(simulator))
        assert np.random.random() == np.random.RandomState(seed).random()
    assert starts[0] == starts[1]


def test_an_absolute_action_is_a_pose_of_the_grip_site(robosuite, simulator):
    benchmark = robosuite()
    simulator.reset(benchmark.sequences()[0])
    position, hand = [0.0, 0.1, 0.95], Rotation.from_euler("xyz", [np.pi, 0.0, 0.4])
    site = hand * Rotation.from_quat(benchmark.conventions.hand_to_grip_site)
    for _ in range(30):
        simulator.step(np.array([*position, *site.as_rotvec(), -1.0]), absolute=True)
    robot = benchmark.conventions.robot(simulator.observe())
    assert robot.eef_position == pytest.approx(position, abs=0.005)
    assert (Rotation.from_quat(robot.eef_quaternion) * hand.inv()).magnitude() < 0.02
    assert robot.joints == pytest.approx(simulator.state().robot[:7])


def test_changing_an_observation_changes_nothing_else(robosuite, simulator):
    simulator.reset(robosuite().sequences()[0])
    before = seen(simulator)
    for value in simulator.observe().values():
        value *= 0
    assert seen(simulator) == before


def test_an_unknown_robosuite_is_stepped_by_its_own_code(robosuite, simulator, monkeypatch):
    simulator.reset(robosuite().sequences()[0])
    assert stepping.can_step_fast(simulator.env)
    with monkeypatch.context() as patch:
        patch.setattr(simulator.env.robots[0].controller, "uncoupling", False)
        assert not stepping.can_step_fast(simulator.env)
    monkeypatch.setattr("robosuite.__version__", "1.5.0")
    assert not stepping.can_step_fast(simulator.env)


@pytest.mark.parametrize("suite", ["Lift", "Stack", "Door"])
def test_the_teacher_succeeds_and_the_stock_environment_agrees(robosuite, simulator, suite):
    benchmark = robosuite(suites=[suite], sequences=3)
    teacher = benchmark.teacher()
    for sequence in benchmark.sequences():
        simulator.reset(sequence)
        start, actions, states, effects = simulator.snapshot(), [], [simulator.state().flat], []
        while not simulator.succeeded() and len(actions) < 200:
            actions.append(teacher.act(simulator.observe()))
            simulator.step(actions[-1])
            states.append(simulator.state().flat)
            effects.append(simulator.effect())
        assert simulator.succeeded()
        assert np.abs(actions).max() <= 1
        assert max(effects[:6]) < 0.002 < 0.01 < effects[-1]  # the cubes drop 1 cm meanwhile
    bare = benchmark.replay_bare(
        Demonstration("", suite, sequence.subtasks[0], start, np.array(actions), np.array(states))
    )
    assert bare.completion == len(actions)
    assert np.array_equal(bare.states, states)


@pytest.mark.parametrize("steps", [0, 3])
def test_a_restore_goes_on_with_the_same_bits(robosuite, simulator, steps):
    sequence, other = robosuite(suites=["Door"], sequences=2).sequences()
    simulator.reset(sequence)
    trace(simulator, ACTIONS[:steps])
    snapshot = simulator.snapshot()
    expected = trace(simulator, ACTIONS[steps:])
    for _ in range(2):
        simulator.reset(other)
        simulator.restore(snapshot)
        assert trace(simulator, ACTIONS[steps:]) == expected


RESUME = """
import sys, numpy as np
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View

simulator = load_benchmark(BenchmarkSettings(name="robosuite")).simulator(View({"agentview": 32}))
simulator.restore(dict(np.load("start.npz")))
for action in np.load("actions.npy"):
    simulator.step(action)
np.savez("end.npz", state=simulator.state().flat, frame=simulator.observe()["agentview_image"])
print(simulator.renderer)
"""


def test_another_process_resumes_and_draws_though_its_gpu_is_unusable(
    robosuite, simulator, tmp_path
):
    simulator.reset(robosuite(suites=["Door"]).sequences()[0])
    trace(simulator, ACTIONS[:3])
    np.savez(tmp_path / "start.npz", **simulator.snapshot())
    np.save(tmp_path / "actions.npy", ACTIONS[3:])
    trace(simulator, ACTIONS[3:])
    child = subprocess.run(
        [sys.executable, "-c", RESUME],
        cwd=tmp_path,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "GPU-0000"},
        capture_output=True,
        text=True,
    )
    assert (child.returncode, child.stderr) == (0, "")
    assert child.stdout.strip() in ("egl (llvmpipe)", "osmesa (llvmpipe)")
    end = np.load(tmp_path / "end.npz")
    assert np.array_equal(end["state"], simulator.state().flat)
    assert end["frame"].std() > 10


def test_fast_is_stock_and_draws_only_what_is_read(robosuite, monkeypatch):
    benchmark, drawn, draw = robosuite(), [], FrameDrawer._draw
    monkeypatch.setattr(FrameDrawer, "_draw", lambda *given: drawn.append(draw(*given)))
    recorded = {"scene": np.array("Lift")}

    def run(simulator):
        simulator.reset(benchmark.sequences()[0])
        steps = trace(simulator, ACTIONS[:3].astype(np.float32))
        snapshot = simulator.snapshot()
        simulator.step(np.array([0, 0, 1, 2.2, 2.2, 0, 1], np.float32), absolute=True)
        steps.append(seen(simulator))
        simulator.restore(snapshot)
        assert seen(simulator) == steps[3]
        # After a recorded start the sensors sample one substep earlier.
        simulator.restore(recorded | {"state": snapshot["state"]})
        return steps + trace(simulator, ACTIONS[2:5])

    with closing(benchmark.simulator(WRIST, fast=False)) as stock:
        expected = run(stock)
    assert not drawn
    assert len({step["robot0_eye_in_hand_image"] for step in expected}) >= 8
    with closing(benchmark.simulator(WRIST)) as fast:
        fast.reset(benchmark.sequences()[1])
        for action in ACTIONS:
            fast.step(action)
            assert "robot0_eye_in_hand_depth" in fast.observe()
        assert not drawn
        assert run(fast) == expected


@pytest.mark.parametrize(
    "suite", [s for s in TASKS if s != "Lift" and Rig.of(s, Options()).is_usual]
)
def test_every_other_suite_runs_fast_as_it_does_stock(robosuite, suite):
    benchmark, traces = robosuite(suites=[suite], sequences=2), []
    sequence, other = benchmark.sequences()
    for fast in (False, True):
        with closing(benchmark.simulator(View(), fast)) as simulator:
            if fast:
                simulator.reset(other)
            simulator.reset(sequence)
            snapshot = simulator.snapshot()
            traces.append(trace(simulator, ACTIONS / 10))
            assert simulator.effect() < 0.002
            assert not simulator.succeeded()
            simulator.restore(snapshot)
            traces.append(trace(simulator, ACTIONS / 10))
    assert all(other == traces[0] for other in traces[1:])

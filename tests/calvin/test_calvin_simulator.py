"""The simulator against the stock environment of the checkout."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from calvin_support import calvin

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import pending
from sweepgate.benchmarks.base import Demonstration, Subtask
from sweepgate.benchmarks.calvin import stock
from sweepgate.benchmarks.calvin.renderer import choose_renderer
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import TASKS, Condition
from sweepgate.contracts.native import View
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow

BOTH = {"static": 200, "gripper": 84}
REST = np.array([0, 0, 0, 0, 0, 0, 1.0])


class Model:
    """A model as CALVIN's harness wants it. It keeps every state that it is shown."""

    def __init__(self, teacher):
        self.teacher, self.seen = teacher, []

    def reset(self):
        self.teacher.reset()

    def step(self, obs, goal):
        assert set(obs) == {"rgb_obs", "depth_obs", "robot_obs", "scene_obs"}
        self.seen.append(obs["robot_obs"].tobytes() + obs["scene_obs"].tobytes())
        return self.teacher.act({**obs, "instruction": goal}).astype(np.float32)


def plain_loop(benchmark, model, sequence, limit):
    """CALVIN's protocol on a new stock environment."""
    oracle, results = stock.open_oracle(benchmark.checkout), []
    with stock.open_env(benchmark.checkout, sequence.suite, {}) as env:
        env.reset(*start_of(Condition(**sequence.condition), sequence.suite))
        for subtask in sequence.subtasks:
            obs = env.get_obs()
            model.reset()
            start_info = env.get_info()
            for step in range(1, limit + 1):
                obs, _, _, info = env.step(model.step(obs, subtask.instruction))
                if oracle.get_task_info_for_set(start_info, info, {subtask.task}):
                    results.append(("success", step))
                    break
            else:
                return [*results, ("failure", limit)]
    return results


@pytest.mark.parametrize(("count", "limit"), [(3, 45), (20, 360)])
def test_a_model_fares_as_on_a_fresh_stock_environment(count, limit):
    benchmark = calvin(sequences=count, max_steps=limit)
    ours, theirs = Model(benchmark.teacher()), Model(benchmark.teacher())
    resolution = resolve(None, benchmark.conventions, [])
    with Runner(benchmark) as runner:
        episodes = [
            runner.evaluate(benchmark.adopt(ours), resolution, sequence)
            for sequence in benchmark.sequences()
        ]
    results = [[(r.outcome, r.steps) for r in rollouts] for rollouts in episodes]
    assert results == [plain_loop(benchmark, theirs, s, limit) for s in benchmark.sequences()]
    assert ours.seen == theirs.seen
    assert sum(map(len, results)) > count


def drive(simulator, steps, seed=0):
    """Flail downwards, so that the hand hits things, and return every state."""
    random, states = np.random.default_rng(seed), []
    for _ in range(steps):
        simulator.step(np.append(random.uniform(-1, 1, 6) + np.array([0, 0.6, -0.6, 0, 0, 0]), -1))
        states.append(simulator.state().flat)
    return np.array(states)


def test_neither_reset_nor_restore_depends_on_what_ran_before():
    benchmark = calvin(suites=["D", "A"], sequences=2)
    first, second, elsewhere, _ = benchmark.sequences()
    with Runner(benchmark) as runner:
        simulator = runner.simulator
        simulator.reset(first)
        start = simulator.observe()["robot_obs"]
        from_reset = drive(simulator, 20)
        snapshot = simulator.snapshot()
        simulator.restore(snapshot)
        from_snapshot = drive(simulator, 20)
        for detour in (second, elsewhere):
            simulator.reset(detour)
            drive(simulator, 20, seed=1)
            simulator.reset(first)
            assert np.array_equal(simulator.observe()["robot_obs"], start)
            assert np.array_equal(drive(simulator, 20), from_reset)
            simulator.restore(snapshot)
            assert np.array_equal(drive(simulator, 20), from_snapshot)


def test_a_snapshot_in_mid_chain_replays_alike_here_and_bare(tmp_path):
    benchmark = calvin()
    sequence = next(s for s in benchmark.sequences() if s.subtasks[1].task == "place_in_drawer")
    teacher, resolution = benchmark.teacher(), resolve(None, benchmark.conventions, [])
    snapshots, states = [], []

    def watch(simulator):
        snapshots.append(simulator.snapshot())
        states.append(simulator.state().flat)

    with Runner(benchmark) as runner:
        short = replace(sequence, subtasks=sequence.subtasks[:2])
        lift, place = runner.evaluate(teacher, resolution, short, watch=watch)
        np.savez(tmp_path / "start.npz", **snapshots[lift.steps])
        start = dict(np.load(tmp_path / "start.npz"))
        actions = np.concatenate([chunk.actions for chunk in place.chunks] + [[REST]] * 3)
        runner.simulator.restore(start)
        replayed = [runner.simulator.state().flat]
        for action in actions:
            runner.simulator.step(action)
            replayed.append(runner.simulator.state().flat)
    assert np.abs(replayed[0] - states[lift.steps]).max() < 0.002
    bare = benchmark.replay_bare(
        Demonstration("", "D", place.subtask, start, actions, np.array([]))
    )
    assert bare.success
    assert np.array_equal(bare.states, replayed)


def test_without_egl_the_tiny_renderer_is_taken_only_if_asked_for(monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "none")
    # It would load EGL into this process, which reads that variable once and for all.
    monkeypatch.setattr(f"{choose_renderer.__module__}.egl_device", lambda: None)
    with pytest.raises(SweepgateError, match="or write `renderer: tiny`"):
        choose_renderer.__wrapped__("auto")
    assert choose_renderer("tiny") == "tiny"


@pytest.mark.parametrize("renderer", ["tiny", "egl"])
def test_frames_are_lazy_and_equal_stock(renderer, capfd):
    benchmark = calvin(renderer=renderer)
    try:
        choose_renderer(renderer)
    except SweepgateError as error:
        pytest.skip(str(error))
    other, sequence = benchmark.sequences()[:2]
    action = np.array([1, 1, -1, 0, 0, 1, -1.0])
    action.flags.writeable = False
    seen = []
    for fast, sizes, detour in ((False, BOTH, 0), (True, BOTH, 0), (True, {"gripper": 84}, 1)):
        with Runner(benchmark, View(sizes, depth=None), fast) as runner:
            for start in [other] * detour + [sequence]:
                runner.go_to(start)
            frames = []
            for _ in range(2):
                observation = runner.simulator.observe()
                assert len(list(pending(observation))) == 2 * len(sizes)
                frames.append({**observation["depth_obs"], **observation["rgb_obs"]})
                runner.simulator.step(action)
            assert runner.simulator.renderer == {"egl": "egl (llvmpipe)"}.get(renderer, renderer)
        seen.append(frames)
    for frames in seen[1:]:
        for ours, theirs in zip(frames, seen[0], strict=True):
            for key, frame in ours.items():
                assert frame.dtype == theirs[key].dtype and np.array_equal(frame, theirs[key]), key
    before, after = (frames["rgb_static"] for frames in seen[0])
    assert before.shape == (200, 200, 3) and before.dtype == np.uint8 and (before != after).any()
    assert capfd.readouterr() == ("", "")


def test_an_absolute_action_is_a_pose():
    benchmark = calvin()
    with Runner(benchmark) as runner:
        runner.go_to(benchmark.sequences()[0])
        chunk = benchmark.chunk([((0.1, -0.2, 0.6), (0.7071, 0.7071, 0, 0), -1)] * 15)
        for action in chunk.actions:
            runner.simulator.step(action, chunk.absolute)
        robot = benchmark.conventions.robot(runner.simulator.observe())
    assert robot.eef_position == pytest.approx([0.1, -0.2, 0.6], abs=0.003)
    assert abs(robot.eef_quaternion @ [0.7071, 0.7071, 0, 0]) > 0.999
    assert robot.gripper_joints < 0.01


@pytest.mark.parametrize("suite", "ABCD")
def test_a_start_is_at_rest_with_each_block_in_its_row(suite):
    benchmark = calvin(suites=[suite], sequences=4)
    state = np.random.get_state()[1].copy()
    with Runner(benchmark) as runner:
        simulator = runner.simulator
        for sequence in benchmark.sequences():
            simulator.reset(sequence)
            for name, block in simulator._env.get_info()["scene_info"]["movable_objects"].items():
                on_table = sequence.condition[f"{name.removeprefix('block_')}_block"] == "table"
                assert (block["current_pos"][1] < 0) == on_table
            effects = []
            for task in TASKS:
                simulator.begin(Subtask(task, ""))
                effects.append(simulator._effect)
            for _ in range(15):
                simulator.step(REST)
            assert max(effect(simulator.observe()["scene_obs"]) for effect in effects) < 0.002
    assert np.array_equal(np.random.get_state()[1], state)


def test_the_led_probe_agrees_with_what_the_teacher_meets():
    benchmark = calvin()
    (quirk,) = benchmark.quirks()
    assert quirk.evidence["sequences_touched"] == 185
    sequence = next(s for s in benchmark.sequences() if s.subtasks[0].task == "turn_off_led")
    depths = []
    with Runner(benchmark) as runner:
        (rollout,) = runner.evaluate(
            benchmark.teacher(),
            resolve(None, benchmark.conventions, []),
            replace(sequence, subtasks=sequence.subtasks[:1]),
            watch=lambda simulator: depths.append(simulator.observe()["scene_obs"][2]),
        )
    presses = (np.diff((np.array(depths) > 0.01).astype(int)) > 0).sum()
    assert rollout.outcome == "success"
    assert quirk.evidence["presses"] == presses
    assert quirk.present == (presses == 2)


def test_memory_is_flat_over_resets():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    benchmark = calvin(sequences=64)
    with Runner(benchmark, View({"gripper": 84})) as runner:
        sizes = []
        for sequence in benchmark.sequences():
            runner.go_to(sequence)
            runner.simulator.observe()["rgb_obs"].settle()
            sizes.append(resident())
    assert max(sizes[48:]) - max(sizes[:32]) < 50e6  # a leak would add 400 MB

"""The rules of `benchmarks/base.py` as tests. A benchmark's package subclasses `Conformance`."""

import io
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytest

from sweepgate.base.digests import digest_arrays
from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import LazyDict, leaves, pending
from sweepgate.benchmarks.base import MOVED, Benchmark, Sequence, Simulator
from sweepgate.benchmarks.stand_in import with_snapshots
from sweepgate.campaign.model import BenchmarkSettings, Campaign
from sweepgate.contracts.native import Array, Part, RobotState, View, shape_of
from sweepgate.gates._reset.histories import RESTORE_TOLERANCE
from sweepgate.gates.running import run_gates
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.run.planning import new_run

STARTS = 4  # of each task: the fewest that can show that starts repeat
STEPS = 10
STILL = 0.03  # metres that a hand may sag or settle in those steps
SIDE = 48  # of the frames: no benchmark's default, and quick to draw
SIMULATORS = ("genesis", "isaacgym", "isaacsim", "mujoco", "pybullet", "sapien", "torch")
LOGIN_NODE = """
import sys
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
benchmark = load_benchmark(BenchmarkSettings.model_validate_json(sys.argv[1]))
sequences, _ = benchmark.sequences(), benchmark.identity()
print(repr(sequences[0].condition), *sys.modules, sep="\\n")
"""


class Conformance:
    """pytest collects a subclass whose name starts with `Test`."""

    settings: ClassVar[Mapping[str, Any]]  # a campaign's `benchmark`; one suite is enough
    teacher: ClassVar[str | None] = "scripted"  # or a path to demonstrations
    diagnostics: ClassVar[list[str]] = []  # those of `camera`, `lighting`, `instruction` it has

    def load(self, **changes: Any) -> Benchmark:
        return open_benchmark(BenchmarkSettings(**{"sequences": STARTS, **self.settings} | changes))

    @pytest.fixture
    def benchmark(self) -> Benchmark:
        return self.load()

    @pytest.fixture
    def simulator(self, benchmark: Benchmark) -> Iterator[Simulator]:
        """It draws the default cameras, and stands at the first start."""
        with closing(benchmark.simulator(_view(benchmark), True)) as simulator:
            _begin(simulator, benchmark.sequences()[0])
            yield simulator

    def test_planning_imports_no_simulator(self, benchmark: Benchmark) -> None:
        if benchmark.settings.python or benchmark.settings.container:
            pytest.skip("the adapter runs in another interpreter")
        command = [sys.executable, "-c", LOGIN_NODE, benchmark.settings.model_dump_json()]
        lines = subprocess.check_output(command, text=True).splitlines()
        loaded = sorted(set(SIMULATORS) & set(lines))
        assert not loaded, f"a login node would import {loaded}: import it in `simulator`"
        condition = repr(benchmark.sequences()[0].condition)
        assert condition in lines, "another process lists other starts: seed them"

    @pytest.mark.parametrize("wrong", [{"suites": ["no-such"]}, {"options": {"no_such": 1}}])
    def test_an_unknown_setting_is_refused_by_name(self, wrong: dict[str, Any]) -> None:
        with pytest.raises(SweepgateError, match=r"no.such"):
            self.load(**wrong)

    def test_sequences_count_from_zero_and_keep_their_place(self, benchmark: Benchmark) -> None:
        sequences = benchmark.sequences()
        for suite in {sequence.suite for sequence in sequences}:
            indices = [sequence.index for sequence in sequences if sequence.suite == suite]
            assert indices == list(range(len(indices))), f"{suite} has the indices {indices}"
        for sequence in sequences:
            json.dumps(sequence.condition)
            assert sequence.subtasks and benchmark.step_limit(sequence) > 0
        fewer = self.load(sequences=1).sequences()
        assert 0 < len(fewer) < len(sequences), "`sequences` is not heeded"
        assert all(each in sequences for each in fewer), "asking for more starts changes the first"

    def test_identity_is_text_without_paths(self, benchmark: Benchmark) -> None:
        assert benchmark.identity(), "name at least the simulator's version"
        for name, value in benchmark.identity().items():
            assert isinstance(value, str) and not value.startswith("/"), f"{name} is {value!r}"

    def test_frames_are_lazy_and_as_asked(self, benchmark: Benchmark, simulator: Simulator) -> None:
        observation = simulator.observe()
        for name, size in _view(benchmark).cameras.items():
            assert isinstance(observation, LazyDict), "with frames, `observe` returns a LazyDict"
            frame = benchmark.conventions.cameras[name].frame(observation)
            wanted = (*shape_of(size), 3), np.uint8
            assert (frame.shape, frame.dtype) == wanted, f"{name} is not RGB, of the size asked for"
            assert frame.std() > 1, f"{name} is blank"
            assert any(pending(simulator.observe())), "frames are drawn unread: use `Later`"

    def test_the_caller_may_change_an_observation(self, simulator: Simulator) -> None:
        before = _digest(simulator)
        for value in leaves(simulator.observe()).values():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value[...] = 0
        assert _digest(simulator) == before, "`observe` hands out its own arrays: copy them"

    def test_holding_keeps_the_robot_still(
        self, benchmark: Benchmark, simulator: Simulator
    ) -> None:
        space, hold = benchmark.conventions.actions, _hold(benchmark, simulator)
        before = benchmark.conventions.read_arms(simulator.observe())
        _play(simulator, np.tile(hold, (STEPS, 1)))
        for name, arm in benchmark.conventions.read_arms(simulator.observe()).items():
            moved = np.linalg.norm(arm.eef_position - before[name].eef_position)
            assert moved < STILL, f"the hold action moves the hand {name} by {moved:.3g} m"
        drift = np.abs(_hold(benchmark, simulator) - hold) / space.stride
        assert drift[space.motion].max(initial=0) < 2, "the hold action changes `posture`"

    def test_actions_are_as_declared(self, benchmark: Benchmark, simulator: Simulator) -> None:
        space, arms = benchmark.conventions.actions, benchmark.conventions.arms

        def after(part: Part, change: Callable[[Array], Array]) -> list[RobotState]:
            _begin(simulator, benchmark.sequences()[0])
            before = arms[part.arm](simulator.observe())
            _play(simulator, change(np.tile(_hold(benchmark, simulator), (STEPS, 1))))
            return [before, arms[part.arm](simulator.observe())]

        for part in space.of("position"):
            for axis, column in enumerate(space.columns(part) if part.arm in arms else ()):
                asked = 0.5 * (STEPS * part.stride[axis] / 4 if part.is_target else 1)
                before, now = after(part, partial(np.add, asked * np.eye(space.dim)[column]))
                moved = now.eef_position - before.eef_position
                share = moved[axis] / (asked if part.is_target else asked * STEPS * part.scale)
                fits = moved.argmax() == axis and 0.1 < share < 1.5  # a controller lags
                assert fits, f"+{'xyz'[axis]} moves the hand {moved}"
                assert np.isclose(np.linalg.norm(now.eef_quaternion), 1, atol=1e-3)
        for part in (part for part in space.of("gripper") if part.arm in arms):
            opened, closed = (
                after(part, partial(space.gripping, closed=c))[1] for c in (False, True)
            )
            assert not np.allclose(closed.gripper_joints, opened.gripper_joints, atol=1e-3), (
                f"the commands of {part.name} do not change `gripper_joints`"
            )

    def test_a_step_leaves_its_action(self, benchmark: Benchmark, simulator: Simulator) -> None:
        action = _probe(benchmark, simulator)[-1]
        # Past the range, where clipping in place would show.
        action[benchmark.conventions.actions.displacements] *= 5
        given = action.copy()
        simulator.step(given)
        assert np.array_equal(given, action), "`step` changes its action: copy it first"

    def test_a_start_is_unsolved_and_still(self, simulator: Simulator) -> None:
        assert not simulator.succeeded(), "the task is solved before the first step"
        assert simulator.effect() < MOVED, "`effect` does not count from `begin`"
        assert simulator.state().flat.dtype == np.float64, "`state` is not float64"

    def test_the_policys_random_numbers_are_its_own(
        self, benchmark: Benchmark, simulator: Simulator
    ) -> None:
        np.random.seed(1)
        _begin(simulator, benchmark.sequences()[1])
        _play(simulator, _probe(benchmark, simulator))
        assert np.random.random() == np.random.RandomState(1).random(), (
            "the simulator seeds or draws from numpy's global generator: save and restore it"
        )

    def test_drawing_and_fast_change_no_bit(self, benchmark: Benchmark) -> None:
        view, ends = _view(benchmark), []
        for fast in (True, False):
            with closing(benchmark.simulator(view, fast)) as simulator:
                _begin(simulator, benchmark.sequences()[0])
                for action in _probe(benchmark, simulator):
                    simulator.step(action)
                    if not fast:
                        _digest(simulator)
                ends.append(_digest(simulator))
        assert ends[0] == ends[1], "an episode depends on `fast`, or on whether it is observed"

    def test_a_snapshot_survives_a_file(self, benchmark: Benchmark) -> None:
        file = io.BytesIO()
        with closing(with_snapshots(benchmark.simulator(View(), True))) as simulator:
            _begin(simulator, benchmark.sequences()[1])
            _play(simulator, _probe(benchmark, simulator))
            np.savez(file, allow_pickle=False, **simulator.snapshot())
            taken = simulator.state().flat
        with closing(with_snapshots(benchmark.simulator(View(), True))) as simulator:
            simulator.restore(dict(np.load(io.BytesIO(file.getvalue()))))
            gap = np.abs(simulator.state().flat - taken).max(initial=0)
        assert gap <= RESTORE_TOLERANCE, f"a snapshot in mid-episode is restored {gap:.3g} away"

    @pytest.mark.parametrize("gate", ["teacher_replay", "reset_fidelity", "tasks", "variants"])
    def test_the_gate_passes(self, gate: str, benchmark: Benchmark, tmp_path: Path) -> None:
        if gate == "teacher_replay" and not self.teacher:
            pytest.skip("there is no teacher")
        if gate == "variants" and not self.diagnostics:
            pytest.skip("there are no diagnostics")
        campaign = {
            "campaign": "conformance",
            "benchmark": benchmark.settings,
            "teacher": self.teacher and {"source": self.teacher, "episodes": 2},
            "diagnostics": self.diagnostics,
        }
        run = new_run(Campaign.model_validate(campaign), tmp_path)
        run.save()
        run.logs.mkdir(parents=True)
        faults = [
            finding.message
            for finding in run_gates(run, [gate + ".drawing" * (gate == "variants")])
            if finding.blocks
        ]
        assert not faults, "\n".join(faults)


def _begin(simulator: Simulator, sequence: Sequence) -> None:
    simulator.reset(sequence)
    simulator.begin(sequence.subtasks[0])


def _view(benchmark: Benchmark) -> View:
    cameras = {n: benchmark.conventions.cameras[n] for n in benchmark.conventions.default_cameras}
    return View(
        {name: SIDE if each.can_draw(SIDE) else each.size for name, each in cameras.items()}
    )


def _hold(benchmark: Benchmark, simulator: Simulator) -> Array:
    return benchmark.conventions.actions.hold(simulator.posture())


def _probe(benchmark: Benchmark, simulator: Simulator) -> Array:
    return benchmark.conventions.actions.probe(_hold(benchmark, simulator), STEPS)


def _play(simulator: Simulator, actions: Array) -> None:
    for action in actions:
        simulator.step(action)


def _digest(simulator: Simulator) -> str:
    return digest_arrays(simulator.state().flat, *leaves(simulator.observe()).values())

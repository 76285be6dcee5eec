"""RoboTwin as a `Benchmark`. A suite is a task; start k is the k-th seed that is solved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark, Sequence, Simulator, Subtask
from sweepgate.benchmarks.robotwin.checkout import ARMS, Checkout, Options
from sweepgate.benchmarks.robotwin.seeds import STORE, Trial
from sweepgate.benchmarks.robotwin.simulator import EPISODES, FRAMES, RoboTwinSimulator
from sweepgate.benchmarks.settings import find_checkout, read_count, read_options, read_suites
from sweepgate.contracts.native import (
    Actions,
    Array,
    Camera,
    Conventions,
    Observation,
    Part,
    RobotState,
    View,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from sweepgate.campaign.model import BenchmarkSettings

OFFICIAL = ("demo_clean", "demo_randomized")
STEP_LIMIT = 1000  # of a task that lists none
REACH = (-0.6, -0.6, 0.6), (0.6, 0.6, 1.4)  # metres, in the world's frame


class RoboTwin(Benchmark):
    perturbs = False
    trial: Trial  # of the start that a simulator last went to, for the teacher

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        root = find_checkout(settings, "ROBOTWIN_ROOT", "script/eval_policy.py")
        if settings.renderer != "auto":
            raise SweepgateError("benchmark.renderer: RoboTwin draws with Vulkan, so remove it")
        self.options = read_options(settings, Options)
        self.checkout = checkout = Checkout(root, self.options)
        self.suites = read_suites(settings, checkout.tasks, ["stack_blocks_two"])
        self.count = read_count(settings, EPISODES)
        checkout.check_assets(self.suites)
        cameras = {
            name: Camera(
                (FRAMES, name, "rgb"),
                size,
                depth_key=(FRAMES, name, "depth")
                if checkout.arguments["data_type"].get("depth")
                else None,
                on_wrist=name.startswith(ARMS),
                draws="one size",
            )
            for name, size in checkout.cameras.items()
        }
        self.conventions = Conventions(
            cameras,
            tuple(cameras),
            {arm: partial(_read_arm, arm) for arm in ARMS},
            Actions(*(part for arm in ARMS for part in self._parts(arm))),
        )

    def _parts(self, arm: str) -> Iterator[Part]:
        if self.options.actions == "qpos":
            size = self.checkout.joints(arm)
            yield Part("joint_position", size, arm, "absolute", -2 * np.pi, 2 * np.pi)
        else:
            yield Part("position", 3, arm, "absolute", *REACH)
            yield Part("vector", 4, arm, "absolute", label="quaternion")
        yield Part("gripper", arm=arm, open=1.0, close=0.0)

    def sequences(self) -> list[Sequence]:
        """The words of an episode come with its start."""
        return [
            Sequence(task, k, (Subtask(task, task.replace("_", " ")),), {"episode": k})
            for task in self.suites
            for k in range(self.count)
        ]

    def step_limit(self, sequence: Sequence) -> int:
        return self.checkout.step_limits.get(sequence.suite, STEP_LIMIT)

    def _versions(self) -> dict[str, str]:
        packages = ["sapien", "mplib", *["nvidia_curobo"] * (self.options.planner == "curobo")]
        try:
            return {package: version(package) for package in packages}
        except PackageNotFoundError as error:
            raise SweepgateError(
                f"benchmark: RoboTwin needs the package {error.name}. Name its own environment in "
                "benchmark.python (without CUDA, set benchmark.options.planner to mplib)"
            ) from error

    def identity(self) -> Mapping[str, str]:
        tasks = digest_of(list(map(self.checkout.digest, self.suites)))
        words = self.checkout.words_digest(self.suites)
        return {**self._versions(), "tasks": tasks, "instructions": words}

    def store_of(self, task: str) -> Path:
        return STORE / f"{task}-{digest_of(self._versions(), self.checkout.digest(task))}"

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return RoboTwinSimulator(self, view, fast)

    def teacher(self) -> Expert:
        return Expert(self)

    def departures(self) -> list[str]:
        options, robots = self.options, self.checkout.arguments["embodiment"]
        stand_ins = {
            f"the robot {' + '.join(robots[:2])}": robots != ["aloha-agilex"],
            "the planner mplib": options.planner != "curobo",
            "the raster shader": options.shader != "rt",
            f"the config {options.config}": options.config not in OFFICIAL,
        }
        notes = [f"unofficial: {name} stands in" for name, used in stand_ins.items() if used]
        return notes + ["seen instructions"] * (options.instructions == "seen")

    def official_results(self, rollouts: pa.Table) -> Mapping[str, str]:
        outcomes: dict[str, list[bool]] = {}
        for row in rollouts.to_pylist():
            path = f"eval_result/{row['suite']}/{row['checkpoint']}/{self.options.config}"
            outcomes.setdefault(path, []).append(row["outcome"] == "success")
        head = f"Timestamp: {datetime.now():%Y-%m-%d %H:%M:%S}\n\n"
        head += f"Instruction Type: {self.options.instructions}\n\n"
        return {f"{path}/_result.txt": f"{head}{np.mean(own)}" for path, own in outcomes.items()}


class Expert:
    """What the expert did as the seed was tried, as the actions that a policy is trained on."""

    def __init__(self, benchmark: RoboTwin) -> None:
        self._benchmark, self._given = benchmark, False

    def reset(self, seed: int) -> None:
        self._given = False

    def act(self, observation: Observation) -> Array:
        actions = np.array(self._benchmark.trial.actions[self._benchmark.options.actions])
        actions, self._given = actions[-1:] if self._given else actions[1:], True
        return actions


def _read_arm(arm: str, observation: Observation) -> RobotState:
    """Its joints and its gripper are as last commanded, which is all that RoboTwin shows."""
    pose, joints = np.array(observation["endpose"][f"{arm}_endpose"]), observation["joint_action"]
    gripper = np.array([joints[f"{arm}_gripper"]], float)
    return RobotState(pose[:3], np.roll(pose[3:], -1), gripper, np.array(joints[f"{arm}_arm"]))

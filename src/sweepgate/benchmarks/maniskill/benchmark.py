"""ManiSkill as a `Benchmark`. A suite is a task's id, and start k is `reset(seed=k)`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.benchmarks.base import (
    Benchmark,
    Demonstration,
    Plugin,
    Replay,
    Sequence,
    Simulator,
    Subtask,
)
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.maniskill import robots, teacher
from sweepgate.benchmarks.maniskill.making import check_assets, find_spec, make
from sweepgate.benchmarks.maniskill.simulator import (
    FRAMES,
    ManiSkillSimulator,
    observation_of,
    start,
)
from sweepgate.benchmarks.maniskill.trajectories import read_trajectories
from sweepgate.benchmarks.renderers import vulkan_renderer
from sweepgate.benchmarks.settings import option, read_count, split_options
from sweepgate.benchmarks.stand_in import origin_of
from sweepgate.contracts.native import Actions, Camera, Conventions, View

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

SEQUENCES = 100
STEP_LIMIT = 1000  # of a task that registers none
OBSERVED = {"state", "state_dict", "rgb", "depth", "rgbd"}
OURS = ("num_envs", "sim_backend", "render_backend", "render_mode", "max_episode_steps")
CHOICES = ("obs_mode", "control_mode")  # ManiSkill's protocol leaves them to the policy
NOTES = Notes()  # one for the process, since Python imports a task's modules only once


def _is_observed(mode: Any) -> bool:
    return isinstance(mode, str) and OBSERVED.issuperset(mode.split("+"))


@dataclass(frozen=True)
class Options:
    """Every other option is a keyword argument of the task, as for `gymnasium.make`."""

    obs_mode: str = option("rgb", _is_observed, f"{', '.join(sorted(OBSERVED))}, or a sum of them")
    success: str = option("first", ("first", "last"))
    reconfigure: bool = option(True, (True, False))
    instruction: str | None = option(None, lambda v: isinstance(v, str), "text")


class ManiSkill(Benchmark):
    has_official_starts = False
    teacher_steps = 1000
    default_suite = "PickCube-v1"

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = settings.suites or [self.default_suite]
        self.count = read_count(settings, SEQUENCES)
        if settings.renderer != "auto":
            raise SweepgateError("benchmark.renderer: ManiSkill draws with Vulkan, so remove it")
        self.options, self._arguments = split_options(settings, Options)
        for name in self._arguments.keys() & OURS:
            raise SweepgateError(f"benchmark.options.{name}: sweepgate sets that, so remove it")
        self.success_at = "last" if self.options.success == "last" else "first"
        self.has_depth = bool({"depth", "rgbd"} & set(self.options.obs_mode.split("+")))
        self.starts: list[Sequence] = []  # the last that a simulator went to, for the teacher
        self.control_modes: dict[str, str] = {}
        self.robot_names: dict[str, list[str]] = {}
        self._limits: dict[str, int | None] = {}
        self._unrewarded: set[str] = set()
        if self.uses_other_files():
            self.plugin = Plugin(Path.cwd(), None, NOTES)
        with Calls(NOTES if self.plugin else None)():
            self.conventions = self._shared(list(map(self._inspect, self.suites)))

    def uses_other_files(self) -> bool:
        """The packages' versions say all about a task of ManiSkill's that needs no download."""
        return any(":" in suite or find_spec(suite).asset_download_ids for suite in self.suites)

    def spec_of(self, suite: str) -> Any:
        return find_spec(suite)

    def planner_of(self, suite: str) -> teacher.Solve | None:
        return teacher.own_planner(suite)

    def arguments_of(self, suite: str) -> dict[str, Any]:
        spared = {"reward_mode": "none"} if suite in self._unrewarded else {}
        return {**spared, **self._arguments, "obs_mode": self.options.obs_mode}

    def _inspect(self, suite: str) -> tuple[Conventions, int | None]:
        """With the number of fingers, if the observation shows the one arm."""
        check_assets(spec := self.spec_of(suite))
        with closing(make(spec, self.arguments_of(suite))) as env:
            agents, seen = robots.agents_of(env), observation_of(env.get_obs())
            agent, sensors = next(iter(agents.values())), env.scene.sensors
            self._limits[suite], self.control_modes[suite] = (
                spec.max_episode_steps,
                agent.control_mode,
            )
            self.robot_names[suite], self.arms = robots.robot_names(env), list(agents)
            self.home = robots.posture_of(env)
            self.renderer = vulkan_renderer(env.backend.render_device.is_cuda())
            if "success" in env.get_info() and "none" in env.SUPPORTED_REWARD_MODES:
                self._unrewarded.add(suite)
            cameras = {name: _camera(name, sensor) for name, sensor in sensors.items()}
            shown = "" in agents and "tcp_pose" in seen.get("extra", ())
            fingers = len(getattr(agent, "gripper_joint_names", ())) if shown else None
            conventions = Conventions(
                cameras,
                tuple(cameras) if FRAMES in seen else (),
                actions=Actions(*robots.parts_of(env)),
                control_hz=env.control_freq,
            )
        return conventions, fingers

    def _shared(self, inspected: list[tuple[Conventions, int | None]]) -> Conventions:
        """A policy is offered the cameras that all the tasks have."""
        first, fingers = inspected[0]
        for suite, (other, _) in zip(self.suites, inspected):
            if other.actions != first.actions:
                raise SweepgateError(
                    f"benchmark.suites: {self.suites[0]} and {suite} differ in their actions, so "
                    "one policy cannot play both: give each a label of its own under `benchmarks`"
                )
        cameras = {
            name: camera
            for name, camera in first.cameras.items()
            if all(other.cameras.get(name) == camera for other, _ in inspected)
        }
        alike = fingers is not None and all(own == fingers for _, own in inspected)
        return Conventions(
            cameras,
            tuple(name for name in first.default_cameras if name in cameras),
            partial(robots.read_arm, fingers or 0) if alike else None,
            first.actions,
            control_hz=first.control_hz,
        )

    def subtask_of(self, suite: str) -> Subtask:
        task = suite.rpartition(":")[2]
        words = re.sub("(?<=[a-z])(?=[A-Z])", " ", task.rpartition("-v")[0] or task).lower()
        return Subtask(task, self.options.instruction or words)

    def sequences(self) -> list[Sequence]:
        return self._starts(self.count)

    def official_sequences(self) -> list[Sequence]:
        return self._starts(SEQUENCES)

    def _starts(self, count: int) -> list[Sequence]:
        return [
            Sequence(suite, k, (self.subtask_of(suite),), {"seed": k})
            for suite in self.suites
            for k in range(count)
        ]

    def step_limit(self, sequence: Sequence) -> int:
        return int(self._limits[sequence.suite] or self.settings.max_steps or STEP_LIMIT)

    def identity(self) -> Mapping[str, str]:
        return {package: version(package) for package in ("mani_skill", "sapien", "torch")}

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return ManiSkillSimulator(self, view, fast)

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        """In a new environment, which observes no frames."""
        (sequence, before), suite = origin_of(demonstration.start), demonstration.suite
        calls, arguments = Calls(None), {**self.arguments_of(suite), "obs_mode": "state_dict"}
        with calls():
            env = make(self.spec_of(suite), arguments, draws=True)
        calls.seed(sequence.condition["seed"])
        with closing(env), calls():
            start(env, sequence.condition, reconfigure=True)
            for action in before:
                env.step(robots.native_action(env, action))
            bodies, completion, reported = [env.get_state_dict()], None, None
            for steps, action in enumerate(demonstration.actions, 1):
                seen, *_, info = env.step(robots.native_action(env, action))
                bodies.append(env.get_state_dict())
                reported = reported or self.conventions.read_arms(observation_of(seen)).get("")
                completion = completion or (steps if info.get("success") else None)
        names = self.robot_names[suite]
        states = [robots.state_of(robots.plain(each), names).flat for each in bodies]
        return Replay(np.array(states), completion, reported)

    def teacher(self) -> teacher.Planner | None:
        panda = str(self._arguments.get("robot_uids", "panda")) in ("panda", "panda_wristcam")
        modes = set(self.control_modes.values())
        able = panda and modes.issubset(teacher.MODES) and all(map(self.planner_of, self.suites))
        return teacher.Planner(self) if able else None

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        return read_trajectories(self, path)

    def departures(self) -> list[str]:
        changed = [name for name in self.settings.options if name not in CHOICES]
        return [f"benchmark option {name} set" for name in changed]


def _camera(name: str, sensor: Any) -> Camera:
    config = sensor.config
    return Camera(
        (FRAMES, name, "rgb"),
        config.height if config.height == config.width else (config.height, config.width),
        depth_key=(FRAMES, name, "depth"),
        on_wrist=hasattr(sensor.entity, "articulation"),
        draws="any size" if config.intrinsic is None else "one size",
    )

"""Gymnasium as a `Benchmark`. A suite is an environment's id, and start k is `reset(seed=k)`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.benchmarks._mujoco.backends import check_renderer
from sweepgate.benchmarks.base import Benchmark, Plugin, Sequence, Simulator, Subtask
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.gymnasium.making import drawing, find_spec, make
from sweepgate.benchmarks.gymnasium.robots import robot_of
from sweepgate.benchmarks.gymnasium.simulator import RENDER, GymnasiumSimulator
from sweepgate.benchmarks.gymnasium.spaces import cameras_of
from sweepgate.benchmarks.settings import option, read_count, refuse_root, split_options
from sweepgate.contracts.native import Actions, Camera, Conventions, View

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

DEFAULT_SUITE = "Pendulum-v1"
SEQUENCES = 100
STEP_LIMIT = 1000  # of an environment that registers none
RENDER_SIZE = 256
NOTES = Notes()  # one for the process, since Python imports an environment's modules only once


@dataclass(frozen=True)
class Options:
    """Every other option is a keyword argument of `gymnasium.make`."""

    success: str = option("first", ("first", "last"))
    success_key: str | None = option(None, lambda v: isinstance(v, str), "a key of `info`")
    reset: dict[str, Any] | None = option(None, lambda v: isinstance(v, dict), "keys and values")
    instruction: str | None = option(None, lambda v: isinstance(v, str), "text")


class Gymnasium(Benchmark):
    ends_at_success = False  # the return counts every step
    has_official_starts = perturbs = False

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = settings.suites or [DEFAULT_SUITE]
        self.count = read_count(settings, SEQUENCES)
        refuse_root(settings)
        check_renderer(settings.renderer)
        self.options, self.arguments = split_options(settings, Options)
        if "max_episode_steps" in self.arguments:
            raise SweepgateError("benchmark.options.max_episode_steps: write benchmark.max_steps")
        self.success_at = "last" if self.options.success == "last" else "first"
        self.plugin = Plugin(Path.cwd(), None, NOTES)
        self.mujoco = self.renders = False
        self._limits: dict[str, int | None] = {}
        self._packages = {"gymnasium"}
        inspected = list(map(self._inspect, self.suites))
        if not all(RENDER in each.cameras for each in inspected) and self.renders:
            self.renders = False  # then none has videos
            inspected = [
                replace(each, cameras={n: c for n, c in each.cameras.items() if n != RENDER})
                for each in inspected
            ]
        self.conventions, *others = inspected
        for suite, other in zip(self.suites[1:], others):
            for what in "actions", "cameras":
                if getattr(other, what) != getattr(self.conventions, what):
                    raise SweepgateError(
                        f"benchmark.suites: {self.suites[0]} and {suite} differ in their {what}, "
                        "so one policy cannot play both: give each a label under `benchmarks`"
                    )

    def _inspect(self, suite: str) -> Conventions:
        """Only an environment that has been made tells its spaces."""
        with drawing(self.settings.renderer), Calls(NOTES)():
            env = make(suite, self.arguments, render=True)
            registered = find_spec(suite).max_episode_steps
        with closing(env):
            robot, own = robot_of(env), env.unwrapped
            self._limits[suite] = registered or getattr(own, "max_path_length", None)
            self._packages.add(type(own).__module__.partition(".")[0])
            self._packages.update(["mujoco"] * robot.draws_with_mujoco)
            self.mujoco |= robot.draws_with_mujoco
            cameras = robot.cameras(env.observation_space)
            if RENDER not in cameras and env.render_mode == "rgb_array":
                cameras[RENDER], self.renders = (
                    Camera((RENDER,), RENDER_SIZE, draws="any size"),
                    True,
                )
            return Conventions(
                cameras,
                tuple(cameras_of(env.observation_space)),
                actions=Actions(*robot.parts(env.action_space)),
            )

    def sequences(self) -> list[Sequence]:
        return self._starts(self.count)

    def official_sequences(self) -> list[Sequence]:
        return self._starts(SEQUENCES)

    def _starts(self, count: int) -> list[Sequence]:
        starts = []
        for suite in self.suites:
            task = suite.rpartition(":")[2]
            text = self.options.instruction or task.rpartition("/")[2].partition("-v")[0]
            starts += [
                Sequence(suite, k, (Subtask(task, text),), {"seed": k}) for k in range(count)
            ]
        return starts

    def step_limit(self, sequence: Sequence) -> int:
        return int(self._limits[sequence.suite] or self.settings.max_steps or STEP_LIMIT)

    def identity(self) -> Mapping[str, str]:
        """For the manifest. What reruns the work is the record of all that it used."""
        found = {}
        for package in sorted(self._packages):
            with suppress(PackageNotFoundError):  # the user's own module
                found[package] = version(package)
        return found

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return GymnasiumSimulator(self, view, fast)

    def departures(self) -> list[str]:
        limit = self.settings.max_steps or STEP_LIMIT
        unlimited = [suite for suite, own in self._limits.items() if not own]
        notes = [f"step limit {limit:,} for {suite}, which registers none" for suite in unlimited]
        return super().departures() + notes

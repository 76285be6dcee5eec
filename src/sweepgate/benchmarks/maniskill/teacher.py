"""ManiSkill's own motion planners, as the scripted teacher."""

from __future__ import annotations

import importlib
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Sequence
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.maniskill.making import make
from sweepgate.contracts.native import Array, Observation

if TYPE_CHECKING:
    from sweepgate.benchmarks.maniskill.benchmark import ManiSkill

SOLUTIONS = "mani_skill.examples.motionplanning.panda.solutions"
PLANNED = "pd_joint_pos"
# Those to which ManiSkill converts a plan.
MODES = (
    *(PLANNED, "pd_joint_delta_pos", "pd_joint_target_delta_pos", "pd_joint_vel"),
    *("pd_ee_delta_pose", "pd_ee_target_delta_pose", "pd_ee_delta_pos", "pd_ee_target_delta_pos"),
    "pd_ee_pose",
)
TASKS = (
    *("PickCube", "StackCube", "PushCube", "PullCube", "PullCubeTool", "PlaceSphere"),
    *("LiftPegUpright", "PegInsertionSide", "PlugCharger", "StackPyramid"),
)

Solve = Callable[[Any, int], object]  # resets an environment with a seed, and plays it


def own_planner(suite: str) -> Solve | None:
    def solve(env: Any, seed: int) -> None:
        getattr(importlib.import_module(SOLUTIONS), f"solve{task}")(env, seed=seed)

    task, _, version = suite.partition("-")
    return solve if task in TASKS and version == "v1" else None


class Planner:
    """It plans in an environment of its own, for the start that the simulator last went to."""

    def __init__(self, benchmark: ManiSkill) -> None:
        self._benchmark = benchmark
        self._plans: dict[tuple[str, int], Array] = {}
        self._given = False

    def reset(self, seed: int) -> None:
        self._given = False

    def act(self, observation: Observation) -> Array:
        [sequence] = self._benchmark.starts
        if (key := (sequence.suite, sequence.condition["seed"])) not in self._plans:
            with Calls(None)():
                self._plans[key] = self._plan(sequence)
        plan, space = self._plans[key], self._benchmark.conventions.actions
        if self._given:  # the plan has run out
            plan = plan[-1:].copy()
            plan[:, space.displacements] = 0
        self._given = True
        return plan

    def _plan(self, sequence: Sequence) -> Array:
        if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
            raise SweepgateError(
                "ManiSkill's motion planner crashes on numpy 2: install numpy 1.26"
            )
        from mani_skill.trajectory.utils.actions.conversion import from_pd_joint_pos

        suite, seed = sequence.suite, sequence.condition["seed"]
        mode = self._benchmark.control_modes[suite]
        spec, solve = self._benchmark.spec_of(suite), self._benchmark.planner_of(suite)
        assert solve
        with ExitStack() as stack:

            def recorded(mode: str) -> tuple[Any, list[Array]]:
                changes = {"control_mode": mode, "obs_mode": "none", "reconfiguration_freq": 1}
                env = make(spec, {**self._benchmark.arguments_of(suite), **changes})
                stack.enter_context(closing(env))
                step = env.step
                actions: list[Array] = []

                def noting(action: Any) -> Any:
                    actions.append(np.array(action, np.float32).ravel())
                    return step(action)

                env.step = noting
                return env, actions

            env, actions = recorded(PLANNED)
            solve(env, seed)
            if actions and mode != PLANNED:
                plan, (other, actions) = np.array(actions), recorded(mode)
                for each in env, other:
                    each.reset(seed=seed)
                from_pd_joint_pos(mode, plan, env, other)
        if not actions:  # it found no path, which is a failure
            return self._benchmark.conventions.actions.hold(self._benchmark.home)[None]
        return np.array(actions)

"""MetaFine as a `Benchmark`."""

from __future__ import annotations

from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Progress, Quirk, Sequence, Simulator, Step, Subtask
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.maniskill.benchmark import NOTES, ManiSkill
from sweepgate.benchmarks.maniskill.simulator import ManiSkillSimulator
from sweepgate.benchmarks.maniskill.teacher import Solve
from sweepgate.benchmarks.metafine import tasks
from sweepgate.benchmarks.settings import find_checkout
from sweepgate.contracts.native import Array, View

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

STAGE = "stage_"  # a key of `info` that starts so is a task graph's stage, but for `stage_flags`
PROBE_STEPS = 20
HALF_CLOSED = (0.0, -0.2)  # commands of the gripper, whose 1 is open


class MetaFine(ManiSkill):
    default_suite = "grasp_part/3398/cap"
    teacher_steps = 800

    def __init__(self, settings: BenchmarkSettings) -> None:
        self.root = find_checkout(settings, "METAFINE_ROOT", "core/skill_registry.py")
        with Calls(NOTES)():
            tasks.import_checkout(self.root)
            suites = settings.suites or [self.default_suite]
            self.tasks = {suite: tasks.read_task(self.root, suite) for suite in suites}
        # As its own evaluation: a task graph counts at any step, and an environment at the last.
        moments = {"first" if task.graph else "last" for task in self.tasks.values()}
        if len(moments) > 1 and "success" not in settings.options:
            raise SweepgateError(
                "benchmark.suites: MetaFine judges a task graph at every step, and an environment "
                "at the last. Give each kind a label of its own under `benchmarks`"
            )
        options = {"control_mode": "pd_joint_delta_pos", "success": min(moments)}
        super().__init__(settings.model_copy(update={"options": {**options, **settings.options}}))
        self.settings = settings

    def uses_other_files(self) -> bool:
        return True

    def spec_of(self, suite: str) -> Any:
        return tasks.spec_of(self.root, self.tasks[suite])

    def subtask_of(self, suite: str) -> Subtask:
        return Subtask(suite, self.options.instruction or self.tasks[suite].instruction)

    def planner_of(self, suite: str) -> Solve | None:
        task = self.tasks[suite]
        known = task.graph or task.env in import_module("core.common").MP_SOLUTIONS
        return partial(_solve, task) if known else None

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return MetaFineSimulator(self, view, fast)

    def departures(self) -> list[str]:
        judged = [task.graph.success for task in self.tasks.values() if task.graph]
        by_contact = "`grasped` is judged by contact, where upstream's is never true for a policy"
        return super().departures() + [by_contact] * ("'grasped'" in repr(judged))

    def quirks(self) -> list[Quirk]:
        with closing(self.simulator(View())) as simulator:
            return [self._empty_hand(simulator, each) for each in self._starts(1)]

    def _empty_hand(self, simulator: Simulator, start: Sequence) -> Quirk:
        """Some tasks look at the fingers' opening alone."""
        actions, solved = self.conventions.actions, False
        for command in HALF_CLOSED if actions.of("gripper") else ():
            simulator.reset(start)
            action = actions.hold(simulator.posture())
            action[actions.columns(*actions.of("gripper"))] = command
            for _ in range(PROBE_STEPS):
                simulator.step(action)
            solved = solved or bool(simulator.succeeded())
        message = "a hand that half closes on nothing does not succeed"
        if solved:
            message = (
                "a hand that half closes on nothing succeeds, since this task looks at the "
                "fingers alone: read the stage `grasp`, or use a task graph with `grasped`"
            )
        return Quirk("empty_hand", solved, message, start.suite, rollouts=len(HALF_CLOSED))


def _solve(task: tasks.Task, env: Any, seed: int) -> None:
    """As record.py, for which a skill that raises has failed."""
    from mani_skill.examples.motionplanning.panda.motionplanner import PandaArmMotionPlanningSolver

    env.reset(seed=seed)
    quiet = dict.fromkeys(("vis", "visualize_target_grasp_pose", "print_env_info"), False)
    planner = PandaArmMotionPlanningSolver(env, base_pose=env.agent.robot.pose, **quiet)
    with suppress(Exception):
        if task.graph:
            import_module("utils.task_graph").run_task_graph(planner, task.graph.to_chain())
        else:
            solve = import_module("core.common").MP_SOLUTIONS[task.env]
            solve(planner, part_name=getattr(env, "part_name", None), verbose=False)


class MetaFineSimulator(ManiSkillSimulator):
    """A task graph has its own stages. Any other task with a part has `grasp` and `success`."""

    def reset(self, sequence: Sequence) -> None:
        super().reset(sequence)
        self._reached = dict.fromkeys(self._stages(), False)

    def step(self, action: Array, absolute: bool = False) -> Step:
        step = super().step(action)
        self._reached = {name: self._reached[name] or now for name, now in self._stages().items()}
        return step

    def _stages(self) -> dict[str, bool]:
        keys = [key for key in self._info if key.startswith(STAGE) and key != "stage_flags"]
        if keys or not hasattr(self._env, "part_name"):
            return {key[len(STAGE) :]: bool(self._info[key]) for key in keys}
        grasps = "grasped_something" in self._info  # other tasks are done by a push
        held = {"grasp": self._env.grasped(self._env.part_name)} if grasps else {}
        return {**held, "success": bool(self._info["success"])}

    def progress(self) -> Progress:
        return Progress(self._reached)

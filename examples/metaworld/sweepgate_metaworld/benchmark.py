"""The ten tasks of MT10. A suite is one task, and a sequence one of its fifty goals."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.model import Strict
from sweepgate.benchmarks.base import Benchmark, Demonstration, Replay, Sequence, Simulator, Subtask
from sweepgate.benchmarks.settings import read_count, read_options, read_suites, refuse_root
from sweepgate.campaign.model import BenchmarkSettings, Seed
from sweepgate.contracts.native import ActionSpace, Camera, Conventions, RobotState, View

# Meta-World has no instructions of its own.
INSTRUCTIONS = {
    "reach-v3": "reach the goal",
    "push-v3": "push the puck to the goal",
    "pick-place-v3": "pick up the puck and hold it at the goal",
    "door-open-v3": "open the door",
    "drawer-open-v3": "open the drawer",
    "drawer-close-v3": "close the drawer",
    "button-press-topdown-v3": "press the button from above",
    "peg-insert-side-v3": "insert the peg sideways",
    "window-open-v3": "slide the window open",
    "window-close-v3": "slide the window shut",
}
GOALS = 50
STEP_LIMIT = 500
FRAME_SIZE = 480


class Options(Strict):
    seed: Seed = 42
    """Of `metaworld.MT1`, which draws the goals."""


class MetaWorld(Benchmark):
    conventions = Conventions(
        # These cameras are mounted upside down.
        cameras={
            name: Camera((f"{name}_image",), FRAME_SIZE, upright="rot180")
            for name in ("corner", "corner2", "corner3")
        },
        default_cameras=("corner2",),
        control_hz=80,
        robot=lambda seen: RobotState(
            seen["state"][:3], seen["hand_quaternion"], seen["fingers"], seen["joints"]
        ),
        actions=ActionSpace(
            gripper_open=-1, gripper_close=1, position_scale=0.01, turns=False, absolute=False
        ),
    )

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = read_suites(settings, INSTRUCTIONS, list(INSTRUCTIONS))
        self.count = read_count(settings, GOALS, most=GOALS)
        self.seed = read_options(settings, Options).seed
        refuse_root(settings)
        if settings.renderer not in ("auto", "egl"):
            raise SweepgateError("benchmark.renderer: metaworld draws with egl, so remove it")

    def sequences(self) -> list[Sequence]:
        return [
            Sequence(task, goal, (Subtask(task, INSTRUCTIONS[task]),), [task, self.seed, goal])
            for task in self.suites
            for goal in range(self.count)
        ]

    def step_limit(self, sequence: Sequence) -> int:
        return STEP_LIMIT

    def identity(self) -> Mapping[str, str]:
        return {package: version(package) for package in ("metaworld", "mujoco")}

    # The methods below import the simulator, which a login node never needs.

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        from sweepgate_metaworld.simulator import MetaWorldSimulator

        return MetaWorldSimulator(view)

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        from sweepgate_metaworld.stock import replay

        return replay(demonstration)

    def teacher(self) -> Any:
        return Teacher()


class Teacher:
    """Meta-World's scripted policies, chosen by the instruction."""

    def reset(self, seed: int) -> None:
        """They keep no state."""

    def act(self, observation: Mapping[str, Any]) -> Any:
        from sweepgate_metaworld.stock import scripted_action

        task = next(t for t, text in INSTRUCTIONS.items() if text == observation["instruction"])
        return scripted_action(task, observation["state"])

"""The scripted teacher. It takes the stages in turn, so a composed task needs no script."""

from collections.abc import Iterable, Iterator

from sweepgate.benchmarks._mujoco.motion import CLOSE, OPEN
from sweepgate.benchmarks.skills.model import key_of
from sweepgate.benchmarks.skills.moves import Arm
from sweepgate.benchmarks.skills.tasks import Task
from sweepgate.contracts.native import Array, Observation


class Teacher:
    """It tells the task by the instruction and the objects, and remembers how far it has come."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        # Those with more objects first: a scene may hold another's objects and more.
        self._tasks = sorted(tasks, key=lambda task: -len(task.scene.objects))
        self._script: tuple[str, Arm, Iterator[Array]] | None = None

    def reset(self, seed: int) -> None:
        self._script = None

    def act(self, observation: Observation) -> Array:
        instruction = str(observation["instruction"])
        if self._script is None or self._script[0] != instruction:
            task = self._task(instruction, observation)
            arm = Arm(task.scene)
            self._script = instruction, arm, _script(task, arm)
        _, arm, actions = self._script
        arm.see(observation)
        return next(actions)

    def _task(self, instruction: str, observation: Observation) -> Task:
        for task in self._tasks:
            seen = all(key_of(part, "pos") in observation for part in task.scene.parts)
            if seen and task.instruction == instruction:
                return task
        raise ValueError(
            f"the scripted teacher knows no task '{instruction}' on the objects that it sees; it "
            "needs a task's own instruction, and no contract with 'images' or 'state'"
        )


def _script(task: Task, arm: Arm) -> Iterator[Array]:
    for stage, goal in task.goals.items():
        if (grasp := task.grasp_before(stage)) is not None and goal.target:
            yield from arm.carry(goal, grasp.part)
        elif goal.skill == "grasp-part":
            yield from arm.grasp(goal)
        elif goal.skill == "press-part":
            yield from arm.press(goal)
        else:
            yield from arm.drive(goal)
    while True:
        yield arm.toward(arm.hand.position, arm.hand.yaw, CLOSE if arm.held else OPEN)

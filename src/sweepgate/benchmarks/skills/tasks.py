"""Reading files of tasks, and checking each task against its objects."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from math import dist
from pathlib import Path

from sweepgate.base.digests import digest_of
from sweepgate.base.documents import read_yaml
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks._graphs import Skill, in_order
from sweepgate.benchmarks.skills.model import Goal, TaskEntry, TaskFile, object_of
from sweepgate.benchmarks.skills.objects import Object, Part, built_in, read_object
from sweepgate.campaign.load import validate

BUILT_IN = Path(__file__).with_name("tasks.yaml")
SCATTER = 0.03  # metres: the furthest from its place that a start puts an object
STEPS_PER_STAGE = 200  # several times what the teacher takes
JOINTS: dict[Skill, tuple[str, ...]] = {
    "press-part": ("slide",),
    "toggle-part": ("hinge", "slide"),
    "rotate-along": ("hinge",),
    "slide-along": ("slide",),
}


@dataclass(frozen=True)
class Scene:
    name: str  # equal for tasks that have the same objects in the same places
    objects: Mapping[str, Object]
    places: Mapping[str, tuple[float, float]]

    @property
    def parts(self) -> dict[str, Part]:
        return {
            f"{name}.{label}": part
            for name, thing in self.objects.items()
            for label, part in thing.parts.items()
        }


@dataclass(frozen=True)
class Task:
    name: str
    instruction: str
    scene: Scene
    goals: Mapping[str, Goal]  # by stage, each behind those it comes after
    earlier: Mapping[str, tuple[str, ...]]  # by stage: all that it comes after, however remotely
    changed: str | None
    step_limit: int

    def grasp_before(self, stage: str) -> Goal | None:
        """The latest stage before this one that takes hold of its object."""
        carried = object_of(self.goals[stage].part)
        for name in reversed(self.earlier[stage]):
            goal = self.goals[name]
            if goal.skill == "grasp-part" and object_of(goal.part) == carried:
                return goal
        return None


@dataclass(frozen=True)
class Catalogue:
    tasks: Mapping[str, Task]
    newest: list[str]  # the tasks of the last file
    digest: str


def read_tasks(*paths: Path) -> Catalogue:
    """The built-in tasks, then those of the files."""
    objects, contents = built_in(), []
    tasks: dict[str, Task] = {}
    for path in (BUILT_IN, *paths):
        data = read_yaml(path)
        file = validate(TaskFile, {} if data is None else data, str(path))
        for name, thing in file.objects.items():
            with _at(path, f"objects.{name}"):
                if name in objects or "." in name:
                    raise SweepgateError("this name is built in or holds a '.'; choose another")
                objects[name] = read_object(thing, path.parent)
        for name, entry in file.tasks.items():
            with _at(path, f"tasks.{name}"):
                if name in tasks:
                    raise SweepgateError("a built-in task has this name; choose another")
                tasks[name] = _task(name, entry, objects)
        for name in file.tasks:
            with _at(path, f"tasks.{name}"):
                _check_among(tasks[name], tasks)
        contents.append([(name, entry.model_dump_json()) for name, entry in file.tasks.items()])
    shapes = {name: thing.digest for name, thing in objects.items()}
    return Catalogue(tasks, list(file.tasks), digest_of(contents, shapes))


@contextmanager
def _at(path: Path, key: str) -> Iterator[None]:
    try:
        yield
    except SweepgateError as error:
        raise SweepgateError(f"{path}: {key}: {error}") from None


def _task(name: str, entry: TaskEntry, objects: Mapping[str, Object]) -> Task:
    written = list(entry.stages)
    after = {
        stage: written[:index][-1:] if goal.after is None else goal.after
        for index, (stage, goal) in enumerate(entry.stages.items())
    }
    earlier: dict[str, tuple[str, ...]] = {}
    for stage in in_order(after):
        before = {each for other in after[stage] for each in (other, *earlier[other])}
        earlier[stage] = tuple(each for each in earlier if each in before)
    goals = {stage: entry.stages[stage] for stage in earlier}
    limit = entry.step_limit or STEPS_PER_STAGE * len(goals)
    scene = _scene(dict(sorted(entry.scene.items())), objects)
    task = Task(name, entry.instruction, scene, goals, earlier, entry.changed, limit)
    for stage in goals:
        _check_stage(task, stage)
    return task


def _scene(places: Mapping[str, tuple[float, float]], objects: Mapping[str, Object]) -> Scene:
    for name in places:
        if name not in objects:
            raise SweepgateError(f"the object '{name}' is unknown; {nearest(name, objects)}")
    for one, other in combinations(places, 2):
        apart = dist(places[one], places[other])
        needed = objects[one].radius + objects[other].radius + 2 * SCATTER
        if apart < needed - 1e-9:
            raise SweepgateError(
                f"'{one}' and '{other}' are {apart:.3f} m apart, so they could overlap at a "
                f"start; place them at least {needed:.3f} m apart"
            )
    name = f"{'-'.join(places)}-{digest_of(places)[:6]}"
    return Scene(name, {name: objects[name] for name in places}, places)


def _check_stage(task: Task, stage: str) -> None:
    goal, parts = task.goals[stage], task.scene.parts
    for part in (goal.part, goal.target) if goal.target else (goal.part,):
        if part not in parts:
            raise SweepgateError(f"the scene has no part '{part}'; {nearest(part, parts)}")
    asks, name = f"the stage '{stage}' ({goal.skill})", object_of(goal.part)
    if goal.skill in JOINTS and parts[goal.part].joint not in JOINTS[goal.skill]:
        raise SweepgateError(
            f"{asks} needs a part on one {' or '.join(JOINTS[goal.skill])} joint, and "
            f"'{goal.part}' is on {parts[goal.part].joint or 'none'}; choose another part or "
            "skill, or write the 'type' on the joint itself"
        )
    if (goal.lift or goal.target) and not task.scene.objects[name].free:
        raise SweepgateError(
            f"{asks} carries '{name}', which is fixed to the table; choose a loose object"
        )
    if object_of(goal.target) == name:
        raise SweepgateError(
            f"{asks} has its target on '{name}' itself; name another object's part"
        )
    if goal.target and task.grasp_before(stage) is None:
        raise SweepgateError(f"{asks} carries '{name}'; put a grasp-part stage for it before")


def _check_among(task: Task, tasks: Mapping[str, Task]) -> None:
    for other in tasks.values():
        same = (other.instruction, list(other.scene.parts)) == (
            task.instruction,
            list(task.scene.parts),
        )
        if same and other.goals != task.goals:
            raise SweepgateError(
                f"'{other.name}' has the same objects and instruction but other stages, so no "
                "policy could tell them apart; reword the instruction"
            )
    if task.changed is None:
        return
    if task.changed not in tasks:
        raise SweepgateError(
            f"changed: '{task.changed}' is unknown; {nearest(task.changed, tasks)}"
        )
    other = tasks[task.changed]
    if other.scene.name != task.scene.name or other.instruction == task.instruction:
        raise SweepgateError(
            f"changed: '{other.name}' should have the same scene and another instruction"
        )

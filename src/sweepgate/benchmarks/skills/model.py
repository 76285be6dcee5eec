"""Every key of a file of tasks."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from sweepgate.base.model import Strict
from sweepgate.benchmarks._graphs import Skill
from sweepgate.campaign.model import MAX_STEPS, Count, Name, Names

MAX_STAGES = 50
MAX_TASKS = 500  # of a file, and as many objects; each pair is compared
REACH = 0.3  # metres from the middle of the table, whose edge is at 0.4

Direction = Literal["left", "right", "forward", "back", "up", "down", "clockwise", "anticlockwise"]
Metres = Annotated[float, Field(gt=0, le=0.5)]
Coordinate = Annotated[float, Field(ge=-REACH, le=REACH)]

# By skill: the keys that a stage needs besides `part`, and those that it may have.
KEYS: dict[Skill, tuple[set[str], set[str]]] = {
    "grasp-part": (set(), {"lift"}),
    "align": ({"target"}, {"tolerance"}),
    "insert": ({"target", "depth"}, {"tolerance"}),
    "press-part": (set(), set()),
    "toggle-part": ({"direction"}, set()),
    "rotate-along": ({"direction", "degrees"}, set()),
    "slide-along": ({"direction", "distance"}, set()),
}


class Goal(Strict):
    """What one stage asks for."""

    skill: Skill
    part: str
    """`object.part`."""
    after: Names | None = None
    """Default: the stage written before it."""
    target: str = ""
    direction: Direction | None = None
    lift: Metres = 0.0
    depth: Metres = 0.0
    distance: Metres = 0.0
    degrees: Annotated[float, Field(gt=0, le=360)] = 0.0
    tolerance: Metres = 0.008
    """From the target's axis. The default is about as far as a peg can be and find its hole."""

    @model_validator(mode="after")
    def _keys_fit_the_skill(self) -> "Goal":
        needed, optional = KEYS[self.skill]
        given = {key for key in self.model_fields_set if getattr(self, key)}
        for key in sorted(needed - given):
            raise ValueError(f"{self.skill} needs '{key}'")
        for key in sorted(given - needed - optional - {"skill", "part", "after"}):
            raise ValueError(f"{self.skill} takes no '{key}', so remove it")
        if str(self.direction).endswith("clockwise") and self.skill != "rotate-along":
            raise ValueError(f"only rotate-along goes {self.direction}; say where the part moves")
        return self


class TaskEntry(Strict):
    instruction: Annotated[str, Field(min_length=1)]
    scene: Annotated[dict[Name, tuple[Coordinate, Coordinate]], Field(min_length=1)]
    """Each object with its place on the table: metres forward and left, as the robot sees it."""
    stages: Annotated[dict[Name, Goal], Field(min_length=1, max_length=MAX_STAGES)]
    changed: Name | None = None
    """The task in the same scene whose instruction differs in one attribute."""
    step_limit: Annotated[Count, Field(le=MAX_STEPS)] | None = None


class ObjectEntry(Strict):
    file: str
    """An MJCF file, relative to the file of tasks."""
    parts: Annotated[Names, Field(min_length=1)]
    """Names of its bodies."""
    radius: Metres = 0.05
    """Of the room that it needs on the table."""


class TaskFile(Strict):
    objects: Annotated[dict[Name, ObjectEntry], Field(max_length=MAX_TASKS)] = {}
    tasks: Annotated[dict[Name, TaskEntry], Field(min_length=1, max_length=MAX_TASKS)]


class Options(Strict):
    tasks: str | None = None
    """A YAML file of further tasks and objects."""


def object_of(part: str) -> str:
    return part.partition(".")[0]


def key_of(part: str, reading: str) -> str:
    """The key in an observation."""
    return f"{part.replace('.', '_', 1)}_{reading}"

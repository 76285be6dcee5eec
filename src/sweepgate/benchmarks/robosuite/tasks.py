"""The environments that can be a suite."""

from dataclasses import dataclass
from typing import Any

from sweepgate.benchmarks._mujoco.stack import import_robosuite


@dataclass(frozen=True)
class Task:
    instruction: str
    bodies: tuple[str, ...] = ()  # the task's own objects
    sites: tuple[str, ...] = ()
    fixtures: tuple[str, ...] = ()  # bodies that a reset places by writing to the model
    step_limit: int = 500  # the horizon of robosuite's own benchmark


GROCERIES = ("Milk", "Bread", "Cereal", "Can")
NUTS = ("Square", "Round")

TASKS = {
    "Lift": Task("lift the cube", ("cube_main",)),
    "Stack": Task("stack the red cube on the green cube", ("cubeA_main",)),
    "Door": Task("open the door", sites=("Door_handle",), fixtures=("Door_main",)),
    "PickPlace": Task("put each object in its bin", tuple(f"{name}_main" for name in GROCERIES)),
    **{
        f"PickPlace{name}": Task(f"put the {name.lower()} in its bin", (f"{name}_main",))
        for name in GROCERIES
    },
    "NutAssembly": Task("put each nut on its peg", tuple(f"{name}Nut_main" for name in NUTS)),
    **{
        f"NutAssembly{name}": Task(f"put the {name.lower()} nut on its peg", (f"{name}Nut_main",))
        for name in NUTS
    },
    # robosuite's benchmark leaves this one out; the limit is robomimic's.
    "ToolHang": Task(
        "build the frame and hang the tool on it", ("frame_root", "tool_root"), step_limit=700
    ),
}

# Stack under its changed instruction. It is no suite, since robosuite has no such environment.
RESTACK = "StackGreenOnRed"
CHANGES = {"Stack": RESTACK}
CHANGED_TASKS = {RESTACK: Task("stack the green cube on the red cube", ("cubeB_main",))}


def make_task(name: str, **settings: Any) -> Any:
    return import_robosuite().make(name, robots="Panda", **settings)

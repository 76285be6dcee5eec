"""The environments that can be a suite."""

from __future__ import annotations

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
    arms: int = 1
    grips: bool = True  # or else the hand holds a tool, and takes no gripper command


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
    "Wipe": Task("wipe the table clean", ("contact0_main",), grips=False),
    "TwoArmLift": Task("lift the pot by both handles", ("pot_root",), arms=2),
    "TwoArmPegInHole": Task("put the peg through the hole", ("peg_main",), arms=2, grips=False),
    "TwoArmHandover": Task("hand the hammer over", ("hammer_root",), arms=2),
    "TwoArmTransport": Task(
        "clear the trash and move the hammer across", ("payload_root",), step_limit=700, arms=2
    ),
}

# Stack under its changed instruction. It is no suite, since robosuite has no such environment.
RESTACK = "StackGreenOnRed"
CHANGES = {"Stack": RESTACK}
CHANGED_TASKS = {RESTACK: Task("stack the green cube on the red cube", ("cubeB_main",))}


# Visual meshes of Sawyer and Baxter that are too thin for MuJoCo 3.3 to give a volume.
THIN_MESHES = ("_head_1", "_head_4", "_H1_1")


def make_task(name: str, robots: str | list[str] = "Panda", **settings: Any) -> Any:
    robosuite = import_robosuite()
    from robosuite.environments.base import REGISTERED_ENVS

    if {"Sawyer", "Baxter"}.isdisjoint(robots):
        return robosuite.make(name, robots=robots, **settings)
    return _with_thin_meshes(REGISTERED_ENVS[name])(robots=robots, **settings)


def _with_thin_meshes(stock: Any) -> Any:
    import mujoco

    class WithThinMeshes(stock):
        def _load_model(self) -> None:
            super()._load_model()
            for mesh in self.model.asset.iter("mesh"):
                if mesh.get("name", "").endswith(THIN_MESHES):
                    mesh.set("inertia", "shell")

    return WithThinMeshes if hasattr(mujoco, "mjtMeshInertia") else stock

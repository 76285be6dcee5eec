"""The stages of robosuite's tasks."""

from __future__ import annotations

from typing import Any

from sweepgate.benchmarks._graphs import Stage
from sweepgate.benchmarks._mujoco.stages import Check, Part, branch, picking, placing
from sweepgate.benchmarks.robosuite.tasks import GROCERIES, NUTS, RESTACK, Task

OVER_CUBE = 0.025  # metres between the centres: further out, the upper cube topples
LIFTED = 0.04  # above the table, as robosuite's Stack has it
UNLATCHED = 0.7  # radians of the handle; the bolt begins to clear the frame


def stages_of(env: Any, name: str, task: Task, solved: Check) -> list[Stage[Any]]:
    parts = [Part(env, body) for body in task.bodies]
    if name == "Lift":
        return branch([*picking(parts[0]), Stage("lift", "slide-along", solved)])
    if name in ("Stack", RESTACK):
        lower = Part(env, "cubeB_main" if name == "Stack" else "cubeA_main")
        return branch(placing(parts[0], lambda _: parts[0].over(lower.position, OVER_CUBE), solved))
    if name == "Door":
        return _door(env, solved)
    if name == "ToolHang":
        return _tool_hang(parts[0], parts[1], solved)
    stages = []
    for body, part in zip(task.bodies, parts):
        thing = body.replace("_main", "").replace("Nut", "")
        own = _nut(part, NUTS.index(thing)) if thing in NUTS else _bin(part, GROCERIES.index(thing))
        stages += branch(own, thing.lower() if len(parts) > 1 else "")
    return stages


def restacked(env: Any) -> bool:
    """Stack's own rule, with the cubes exchanged."""
    lifted = env.sim.data.body_xpos[env.cubeB_body_id][2] > env.table_offset[2] + LIFTED
    return bool(
        lifted
        and env.check_contact(env.cubeA, env.cubeB)
        and not env._check_grasp(env.robots[0].gripper, env.cubeB)
    )


def _door(env: Any, solved: Check) -> list[Stage[Any]]:
    qpos, handle = env.sim.data._data.qpos, env.handle_qpos_addr
    return branch(
        [
            Stage("reach", "align", Part(env, "Door_latch").reached),
            Stage("unlatch", "rotate-along", lambda _: abs(qpos[handle]) > UNLATCHED),
            Stage("open", "rotate-along", solved),
        ]
    )


def _tool_hang(frame: Part, tool: Part, solved: Check) -> list[Stage[Any]]:
    return branch(
        [
            Stage("grasp_frame", "grasp-part", frame.grasped),
            Stage("insert_frame", "insert", lambda env: env._check_frame_assembled()),
            Stage("grasp_tool", "grasp-part", tool.grasped),
            Stage("hang_tool", "insert", solved),
        ]
    )


# The official verdict leaves its finding on each object in `objects_in_bins` or `objects_on_pegs`.


def _bin(part: Part, number: int) -> list[Stage[Any]]:
    def aligned(env: Any) -> bool:
        return not env.not_in_bin([*part.position[:2], env.bin2_pos[2] + LIFTED], number)

    return placing(part, aligned, lambda env: env.objects_in_bins[number])


def _nut(part: Part, number: int) -> list[Stage[Any]]:
    def aligned(env: Any) -> bool:
        return bool(env.on_peg([*part.position[:2], env.table_offset[2]], number))

    return placing(part, aligned, lambda env: env.objects_on_pegs[number])

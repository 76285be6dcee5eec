"""Are the policy's actions like the teacher's, and does the simulator execute them as meant?"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.contracts.native import ActionSpace, Array
from sweepgate.gates._contract.chunking import check_chunking
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.spread import spread
from sweepgate.rollout.asking import NoAnswer
from sweepgate.rollout.replay import replay

REACH = 0.05  # metres upwards, where a hand has room
REACH_STEPS = 30
SCALE_RATIO = 4  # healthy policies are within a factor of two of their teacher
OUT_OF_RANGE = 0.1  # of the numbers


def check(context: Context) -> Iterator[Finding]:
    context.play(spread(context.benchmark.sequences())[0])
    chunks = [chunk for rollout in context.played for chunk in rollout.chunks]
    if not chunks:
        raise NoAnswer(context.played[0].error)
    if any(chunk.absolute for chunk in chunks):
        yield judge_reach(_missed_by(context))
    elif not context.episodes:
        yield Finding("skipped", f"the actions are not compared: {context.why_no_teacher}")
    else:
        ours = np.concatenate([chunk.actions for chunk in chunks])
        teachers = np.concatenate([episode.actions for episode in context.episodes])
        yield judge_range(ours, teachers, context.benchmark.conventions.actions)
    if context.blocked:
        yield from check_chunking(context)


def _missed_by(context: Context) -> float:
    """How far the hand ends from a pose that it is sent to."""
    runner, conventions = context.runner, context.benchmark.conventions
    sequence, space = context.benchmark.sequences()[0], conventions.actions
    runner.go_to(sequence)
    hand = conventions.robot(runner.simulator.observe())
    turn = Rotation.from_quat(hand.eef_quaternion)
    if conventions.hand_to_grip_site:
        turn = turn * Rotation.from_quat(conventions.hand_to_grip_site)
    angles = turn.as_euler("xyz") if space.rotation == "euler" else turn.as_rotvec()
    target = hand.eef_position + np.array([0, 0, REACH])
    actions = np.tile([*target, *angles, space.gripper_open], (REACH_STEPS, 1))
    replay(runner, None, sequence.subtasks[0], actions, absolute=True)
    reached = conventions.robot(runner.simulator.observe()).eef_position
    return float(np.linalg.norm(reached - target))


def judge_reach(missed_by: float) -> Finding:
    seen = f"sent to a pose {REACH} m away, the hand ends {missed_by:.2g} m from it"
    if missed_by > REACH / 2:
        message = (
            f"{seen}: the benchmark adapter does not execute absolute actions as target poses. "
            "Check that its controller leaves relative mode"
        )
        return Finding("fail", message, "defect", evidence={"missed_by": missed_by})
    return Finding("pass", seen, evidence={"missed_by": missed_by})


def judge_range(ours: Array, teachers: Array, space: ActionSpace) -> Finding:
    """It never blocks, since a weak policy acts oddly too. `contract` tries the usual repairs."""

    def describe(actions: Array) -> tuple[float, float, float]:
        grip = actions[:, -1]
        closing = np.abs(grip - space.gripper_close) < np.abs(grip - space.gripper_open)
        size = np.sqrt(np.mean(actions[:, :3] ** 2))
        return float(size), float(np.mean(np.abs(actions[:, :-1]) > 1)), float(closing.mean())

    (size, beyond, closed), (usual, also_beyond, also_closed) = describe(ours), describe(teachers)
    evidence = {"size": [size, usual], "beyond": [beyond, also_beyond]}
    evidence["closed"] = [closed, also_closed]
    odd = []
    if not usual / SCALE_RATIO <= size <= usual * SCALE_RATIO:
        odd.append(f"its displacements have size {size:.2g}, the teacher's {usual:.2g}")
    if beyond > also_beyond + OUT_OF_RANGE:
        odd.append(f"{beyond:.0%} of its numbers lie beyond ±1")
    if closed in (0, 1) and 0 < also_closed < 1:
        odd.append(f"it never {'opens' if closed else 'closes'} the gripper; the teacher does")
    if odd:
        message = f"{'; '.join(odd)}: unless it is weak, check how its outputs are unnormalised"
        return Finding("warn", message, "sensitivity", evidence=evidence)
    message = "its actions are like the teacher's in size, range and use of the gripper"
    return Finding("pass", message, evidence=evidence)

"""Are the policy's actions like the teacher's, and does the simulator execute them as meant?"""

from collections.abc import Iterator

import numpy as np

from sweepgate.contracts.native import Actions, Array, Chunk
from sweepgate.contracts.poses import Pose, as_steps, target_of
from sweepgate.gates import inputs, needs
from sweepgate.gates._contract.chunking import check_chunking
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Gate
from sweepgate.gates.spread import spread
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.replay import replay

EPISODES = 3  # which `smoke` has played
REACH = 0.05  # metres upwards, where a hand has room
REACH_STEPS = 30
SCALE_RATIO = 4  # healthy policies are within a factor of two of their teacher
OUT_OF_RANGE = 0.1  # of the numbers


def check(context: Context) -> Iterator[Finding]:
    sequences = spread(context.benchmark.sequences())[:EPISODES]
    played = [rollout for sequence in sequences for rollout in context.play(sequence)]
    chunks = [chunk for rollout in played for chunk in rollout.chunks]
    if not chunks:
        raise NoAnswer(played[0].error)
    if any(chunk.absolute for chunk in chunks):
        if context.benchmark.conventions.arms:
            yield judge_reach(_missed_by(context))
        else:
            yield Finding("skipped", "the benchmark describes no arm whose pose could be read")
    elif missing := needs.teacher(context):
        yield Finding("skipped", f"the actions are not compared: {missing}")
    else:
        ours = np.concatenate([chunk.actions for chunk in chunks])
        teachers = np.concatenate([episode.actions for episode in context.episodes])
        yield judge_range(ours, teachers, context.benchmark.conventions.actions)


def explain(context: Context) -> Iterator[Finding]:
    yield from check(context)
    yield from check_chunking(context)


def _missed_by(context: Context) -> float:
    """How far a hand ends from a pose that it is sent to."""
    runner, conventions = context.runner, context.benchmark.conventions
    sequence, shift = context.benchmark.sequences()[0], np.array([0, 0, REACH])
    runner.go_to(sequence)
    before = conventions.read_arms(runner.simulator.observe())
    action = target_of(Pose(before, runner.hold()), conventions, shift)
    replay(runner, None, sequence.subtasks[0], np.tile(action, (REACH_STEPS, 1)), absolute=True)
    after = conventions.read_arms(runner.simulator.observe())
    ways = (after[arm].eef_position - before[arm].eef_position for arm in before)
    return float(max(np.linalg.norm(way - shift) for way in ways))


def judge_reach(missed_by: float) -> Finding:
    seen = f"sent to a pose {REACH} m away, the hand ends {missed_by:.2g} m from it"
    if missed_by > REACH / 2:
        message = (
            f"{seen}: the benchmark adapter does not execute absolute actions as target poses. "
            "Check that its controller leaves relative mode"
        )
        return Finding("fail", message, "defect", evidence={"missed_by": missed_by})
    return Finding("pass", seen, evidence={"missed_by": missed_by})


def judge_range(ours: Array, teachers: Array, space: Actions) -> Finding:
    """It never blocks, since a weak policy acts oddly too. `contract` tries the usual repairs."""

    def describe(actions: Array) -> tuple[float, float, float]:
        """Without a gripper, it counts as half closed."""
        steps, (low, high) = as_steps(Chunk(actions), space), space.bounds
        size = np.sqrt(np.mean(steps[:, np.isin(space.motion, space.travel)] ** 2))
        beyond = np.mean(((actions < low) | (actions > high))[:, space.motion])
        closing = space.closure(actions) > 0
        return float(size), float(beyond), float(closing.mean()) if closing.size else 0.5

    (size, beyond, closed), (usual, also_beyond, also_closed) = describe(ours), describe(teachers)
    evidence = {"size": [size, usual], "beyond": [beyond, also_beyond]}
    evidence["closed"] = [closed, also_closed]
    odd = []
    if not usual / SCALE_RATIO <= size <= usual * SCALE_RATIO:
        odd.append(f"its displacements have size {size:.2g}, the teacher's {usual:.2g}")
    if beyond > also_beyond + OUT_OF_RANGE:
        odd.append(f"{beyond:.0%} of its numbers lie beyond the simulator's bounds")
    if closed in (0, 1) and 0 < also_closed < 1:
        odd.append(f"it never {'opens' if closed else 'closes'} the gripper; the teacher does")
    if odd:
        message = f"{'; '.join(odd)}: unless it is weak, check how its outputs are unnormalised"
        return Finding("warn", message, "sensitivity", evidence=evidence)
    message = "its actions are like the teacher's in size, range and use of the gripper"
    return Finding("pass", message, evidence=evidence)


GATE = Gate("actions", "checkpoint", check, inputs=(inputs.teacher,), explain=explain)

"""Does the simulator execute the policy's actions as meant, and is anything odd about them?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.contracts.native import Actions, Array, Chunk
from sweepgate.contracts.poses import Pose, as_steps, target_of
from sweepgate.gates import inputs, needs
from sweepgate.gates._actions import stream
from sweepgate.gates._actions.lag import lag_of
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate, Swept
from sweepgate.gates.trials import Trials
from sweepgate.rollout.actors import observe, rollout_seed
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.replay import replay

STARTS, ISOLATED_STARTS = 24, 6  # at which it is asked once; fewer where each is a new simulator
POSED_TASKS = 2
REACH = 0.05  # metres upwards, where a hand has room
REACH_STEPS = 30
SCALE_RATIO = 4  # healthy policies are within a factor of two of their teacher
OUT_OF_RANGE = 0.1  # of the numbers


def check(context: Context) -> Iterator[Finding]:
    trials, space = Trials(context), context.benchmark.conventions.actions
    played = [trials.declared(start) for start in trials.tally]
    chunks = [chunk for rollout in played for chunk in rollout.chunks]
    if not needs.own_policy(context):  # a planner holds still where it finds no plan
        yield from stream.judge(played, space, _first_answers(context, trials))
    if lag := lag_of(context):
        yield warning(
            "The policy answers an earlier observation than the current one.",
            f"each answer is the one that is due to the observation of {lag} "
            f"{'query' if lag == 1 else 'queries'} before. The observations were up to date, so "
            "the delay is in the policy or its server",
            "look for a queue, or a stale buffer",
            evidence={"lag": lag},
        )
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
        yield judge_range(ours, teachers, space)


def review(context: Context, swept: Swept) -> Iterator[Finding]:
    """Over the whole sweep, a loss of ten points stands out."""
    outcomes = set(swept.rollouts["outcome"].unique().to_pylist())
    if "failure" in outcomes:
        played, space = swept.sample(), context.run.benchmark.conventions.actions
        odd = () if needs.own_policy(context) else stream.judge(played, space)
        for finding in *odd, *stream.judge_time_outs(played):
            yield replace(finding, seen=f"in the sweep, {finding.seen}")


def _first_answers(context: Context, trials: Trials) -> list[Chunk]:
    """At more starts, of the tasks that have been posed: a query costs less than a rollout."""
    probe, answers = context.probe(), []
    posed = dict.fromkeys(start.subtasks[0].task for start in trials.tally[:POSED_TASKS])
    count = ISOLATED_STARTS if context.runner.isolate else STARTS
    for start in trials.fresh(posed)[:count]:
        context.runner.go_to(start)
        native = observe(context.runner.simulator, start.subtasks[0].instruction)
        try:
            answers.append(probe.chunk(probe.output(native, rollout_seed(GATE_SEED, start, 0))))
        except (Exception, SystemExit) as error:
            context.evaluator.close()
            raise NoAnswer(describe(error)) from error
    return answers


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
        return fault(
            "The simulator does not move the hand to a target pose.",
            f"{seen}: the benchmark adapter does not execute absolute actions as target poses",
            "check that its controller leaves relative mode",
            evidence={"missed_by": missed_by},
        )
    return Finding("pass", seen, evidence={"missed_by": missed_by})


def judge_range(ours: Array, teachers: Array, space: Actions) -> Finding:
    """It only tells what was seen, since a weak policy acts oddly too."""

    def measure(actions: Array) -> tuple[float, float, float]:
        """Without a gripper, it counts as half closed."""
        steps, (low, high) = as_steps(Chunk(actions), space), space.bounds
        size = np.sqrt(np.mean(steps[:, np.isin(space.motion, space.travel)] ** 2))
        beyond = np.mean(((actions < low) | (actions > high))[:, space.motion])
        closing = space.closure(actions) > 0
        return float(size), float(beyond), float(closing.mean()) if closing.size else 0.5

    (size, beyond, closed), (usual, also_beyond, also_closed) = measure(ours), measure(teachers)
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
        message = f"{'; '.join(odd)}. `contract` has looked for a convention that explains it"
        return Finding("pass", message, "sensitivity", evidence=evidence)
    message = "its actions are like the teacher's in size, range and use of the gripper"
    return Finding("pass", message, evidence=evidence)


GATE = Gate(
    "actions",
    "series",
    check,
    question="whether anything is odd about its actions",
    revision=2,
    inputs=(inputs.teacher,),
    explain=check,
    review=review,
)

"""Does a reset give the start that it should, whatever ran before?"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from sweepgate.base.digests import digest_arrays, digest_of
from sweepgate.base.lazy import leaves
from sweepgate.benchmarks.base import Benchmark, Quirk, Sequence, Snapshot, State, Subtask
from sweepgate.gates import DRAWS
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.replay import divergence, probe_actions, replay
from sweepgate.rollout.workers import RESET_GRACE, heartbeat

RESTORE_TOLERANCE = 0.002  # metres or radians; some simulators take a physics step in a reset
RESUME_TOLERANCE = 1e-6  # a simulator that `resumes` gives the same bits
PROBE_STEPS = 12
LEAST_RESUMED_STEPS = 3  # an episode may end on the step at which its object first moves
CONDITIONS = 64  # official starts that are compared, in each suite
SAME_STATE_DECIMALS = 6
MIN_CONDITIONS = 4  # fewer cannot show that starts repeat
CHAIN_LENGTH = 3
CHAINS = 3


def check(context: Context) -> Iterator[Finding]:
    suites: dict[str, list[Sequence]] = {}
    for sequence in context.benchmark.sequences():
        suites.setdefault(sequence.suite, []).append(sequence)
    for suite, sequences in suites.items():
        yield _history(context, suite, sequences[0], sequences[-1])
        yield judge_starts(suite, _official_states(context, sequences))
    if not context.episodes:
        yield Finding("skipped", f"recorded starts are not checked: {context.why_no_teacher}")
    for task, numbers in context.by_task.items():
        yield _recorded_starts(context, task, numbers)
    yield from _resumed(context)
    yield from _continuous_replay(context)
    context.runner.close()
    heartbeat(RESET_GRACE)
    yield from _quirks(context, context.benchmark.quirks())
    draws = type(context.benchmark).drawing_quirks is not Benchmark.drawing_quirks
    if draws and context.campaign.benchmark.cameras != []:
        yield Finding(
            "skipped", "probes that draw run with the sweep's resources", evidence={DRAWS: True}
        )


def check_drawing(context: Context) -> Iterator[Finding]:
    context.runner.close()
    heartbeat(RESET_GRACE)
    yield from _quirks(context, context.benchmark.drawing_quirks())


def _quirks(context: Context, quirks: list[Quirk]) -> Iterator[Finding]:
    for quirk in quirks:
        context.runner.rollouts += quirk.rollouts
        evidence = {"quirk": quirk.name, "present": quirk.present, **quirk.evidence}
        if quirk.present:  # the benchmark as published: it changes scores, but blocks nothing
            yield Finding("warn", quirk.message, "sensitivity", quirk.task, evidence)
        else:
            yield Finding("pass", quirk.message, None, quirk.task, evidence)


def _history(context: Context, suite: str, sequence: Sequence, other: Sequence) -> Finding:
    """The same probe in a new simulator and in a used one, from official and exact starts."""
    runner, space = context.runner, context.benchmark.conventions.actions
    moved: list[bool] = []

    def probe(
        start: Sequence | Snapshot, subtask: Subtask, seed: int = 0
    ) -> tuple[str, np.ndarray]:
        runner.go_to(start)
        observed = digest_arrays(*leaves(runner.simulator.observe()).values())
        actions = probe_actions(space, PROBE_STEPS, seed)
        return observed, replay(runner, None, subtask, actions).states

    def gap(start: Sequence | Snapshot) -> float | None:
        runner.close()
        observed, states = probe(start, sequence.subtasks[0])
        probe(other, other.subtasks[0], seed=1)
        observed_again, states_again = probe(start, sequence.subtasks[0])
        same = observed == observed_again and np.array_equal(states, states_again)
        if not same:
            moved.append(not np.array_equal(states[0], states_again[0]))
        return None if same else float(divergence(states, states_again).max())

    official = gap(sequence)
    snapshot, state = runner.simulator.snapshot(), runner.simulator.state()
    exact = gap(snapshot)
    runner.go_to(snapshot)
    offset = float(np.abs(runner.simulator.state().flat - state.flat).max())
    return judge_history(suite, {"official": official, "exact": exact}, offset, any(moved))


def judge_history(
    suite: str, gaps: dict[str, float | None], offset: float, moved: bool = False
) -> Finding:
    """`gaps` holds None for a kind of reset that gave the same bits both times.

    `moved`: the two differed before any step.
    """
    evidence = {"suite": suite, "gap_after_history": gaps, "snapshot_offset": offset}
    if leaking := {kind: gap for kind, gap in gaps.items() if gap is not None}:
        cause = (
            "The start itself differs: choose it, and place the fixtures, by the sequence alone, "
            "not by a count of resets or a running random stream"
            if moved
            else "The start is the same: make the reset clear the controller and the gripper"
        )
        message = (
            f"{suite}: after another episode, the {' and the '.join(leaking)} reset gives other "
            f"bits than in a new simulator (states part by {max(leaking.values()):.3g} within "
            f"{PROBE_STEPS} steps), so scores would depend on sharding. {cause}"
        )
        return Finding("fail", message, "defect", evidence=evidence)
    if offset > RESTORE_TOLERANCE:
        message = (
            f"{suite}: restoring a snapshot lands {offset:.3g} from the state that it was taken "
            "in: make the exact reset set every joint and object, after any other reset"
        )
        return Finding("fail", message, "defect", evidence=evidence)
    message = f"{suite}: official and exact resets give the same bits whatever ran before"
    return Finding("pass", message, evidence=evidence)


def _official_states(context: Context, sequences: list[Sequence]) -> list[State]:
    distinct = {digest_of(sequence.condition): sequence for sequence in sequences}
    states = []
    # By task, since a change of task may rebuild the scene.
    for sequence in sorted(islice(distinct.values(), CONDITIONS), key=lambda s: s.subtasks[0].task):
        context.runner.go_to(sequence)
        states.append(context.runner.simulator.state())
    return states


def judge_starts(suite: str, states: list[State]) -> Finding:
    def count(arrays: list[np.ndarray]) -> int:
        return len({(array.round(SAME_STATE_DECIMALS) + 0.0).tobytes() for array in arrays})

    n = len(states)
    robots, scenes = count([s.robot for s in states]), count([s.scene for s in states])
    evidence = {"suite": suite, "conditions": n, "robot_states": robots, "scene_states": scenes}
    seen = f"{suite}: {n} official conditions give {robots} robot and {scenes} scene states"
    if n >= MIN_CONDITIONS and 2 * count([state.flat for state in states]) <= n:
        message = f"{seen}, so episodes repeat one another: make the reset use its sequence's start"
        return Finding("fail", message, "defect", evidence=evidence)
    if robots == 1 and n > 1:
        message = f"{seen}: the robot always starts in one pose, whatever the teacher's was"
        return Finding("pass", message, "sensitivity", evidence=evidence)
    return Finding("pass", seen, evidence=evidence)


def _recorded_starts(context: Context, task: str, numbers: list[int]) -> Finding:
    offsets, bare_offsets, exact, official = [], [], [], []
    for number in numbers:
        episode, ours = context.episodes[number], context.replays[number]
        offsets.append(float(divergence(ours.states, episode.states)[0]))
        bare_offsets.append(
            float(divergence(context.bare_replays[number].states, episode.states)[0])
        )
        if (start := context.benchmark.official_start(episode)) is not None:
            exact.append(ours.success)
            official.append(replay(context.runner, start, episode.subtask, episode.actions).success)
    return judge_recorded_starts(task, offsets, bare_offsets, exact, official)


def judge_recorded_starts(
    task: str, offsets: list[float], bare: list[float], exact: list[bool], official: list[bool]
) -> Finding:
    """`offsets` and `bare`: how far our reset and the stock one land from each recorded start."""
    n = len(exact)
    evidence = {
        "offsets": offsets,
        "bare_offsets": bare,
        "n": n,
        "successes_exact": sum(exact),
        "successes_official": sum(official),
    }
    seen = f"the exact reset lands within {max(offsets):.2g} of the recorded starts"
    if any(ours > stock + RESTORE_TOLERANCE for ours, stock in zip(offsets, bare, strict=True)):
        message = (
            f"the exact reset lands up to {max(offsets):.3g} from the recorded starts, the bare "
            f"simulator {max(bare):.3g}: check that nothing resets the scene after the start is set"
        )
        return Finding("fail", message, "defect", task, evidence)
    if n:
        seen += f"; replay succeeds {sum(exact)}/{n} from them"
        seen += f" and {sum(official)}/{n} from official starts"
    if sum(official) < sum(exact):
        message = f"{seen}: open-loop replay depends on its start, which is no fault"
        return Finding("pass", message, "sensitivity", task, evidence)
    return Finding("pass", seen, None, task, evidence)


def _resumed(context: Context) -> Iterator[Finding]:
    """A teacher's episode, going on from a snapshot that was taken as the object begins to move."""
    runner = context.runner
    for episode, whole in zip(context.episodes, context.replays, strict=True):
        step = min(whole.onset or 0, len(episode.actions) - LEAST_RESUMED_STEPS)
        if step <= 0 or not runner.simulator.resumes:
            continue
        replay(runner, episode.start, episode.subtask, episode.actions[:step])
        rest = episode.actions[step:][:PROBE_STEPS]
        resumed = replay(runner, runner.simulator.snapshot(), episode.subtask, rest)
        gap = float(divergence(resumed.states, whole.states[step:]).max())
        seen = (
            f"restored at step {step} of {episode.name}, the replay stays within {gap:.2g} "
            f"of the unbroken one for {len(rest)} steps"
        )
        if gap > RESUME_TOLERANCE:
            message = f"{seen}: make the snapshot hold velocities, the controller and the grip"
            yield Finding("fail", message, "defect", evidence={"resumed_gap": gap})
        else:
            yield Finding("pass", seen, evidence={"resumed_gap": gap})
        return


def _continuous_replay(context: Context) -> Iterator[Finding]:
    """One episode for each of a chain's first subtasks, with a reset before the first alone."""
    solved = {
        episode.subtask.task: episode
        for episode, trace in zip(context.episodes, context.replays, strict=True)
        if trace.success
    }
    chains = (
        sequence
        for sequence in reversed(context.benchmark.sequences())  # far from the teacher's own
        if len(sequence.subtasks) >= CHAIN_LENGTH
        and all(subtask.task in solved for subtask in sequence.subtasks[:CHAIN_LENGTH])
    )
    reached = {}
    for sequence in islice(chains, CHAINS):
        episodes = [solved[subtask.task] for subtask in sequence.subtasks[:CHAIN_LENGTH]]
        context.runner.go_to(episodes[0].start)
        done = 0
        for episode in episodes:
            if not replay(context.runner, None, episode.subtask, episode.actions).success:
                break
            done += 1
        reached[f"{sequence.suite}-{sequence.index}"] = done
    if reached:
        scores = ", ".join(f"{done}/{CHAIN_LENGTH}" for done in reached.values())
        message = (
            f"continuous replay over official chains reaches {scores} subtasks: each episode "
            "expects its own start, so replay cannot vouch for a whole chain"
        )
        yield Finding("pass", message, "bound", evidence={"reached": reached, "of": CHAIN_LENGTH})

"""Does a reset give the start that it should, whatever ran before?"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from sweepgate.base.digests import digest_of
from sweepgate.benchmarks.base import Quirk, Sequence, State
from sweepgate.contracts.native import Array
from sweepgate.gates import inputs, needs
from sweepgate.gates._reset.histories import PROBE_STEPS, RESTORE_TOLERANCE, judge_history
from sweepgate.gates._training.starts import other_start_pose
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.replay import divergence, replay
from sweepgate.rollout.workers import RESET_GRACE, heartbeat

RESUME_TOLERANCE = 1e-6  # a simulator that `resumes` gives the same bits
LEAST_RESUMED_STEPS = 3  # an episode may end on the step at which its object first moves
CONDITIONS = 64  # official starts that are compared, in each suite
FEW_CONDITIONS = 8  # where each costs a new simulator, or has to be prepared
WANDER_STEPS = 30
SAME_STATE_DECIMALS = 6
MIN_CONDITIONS = 4  # fewer cannot show that starts repeat
CHAIN_LENGTH = 3
CHAINS = 3


def check(context: Context) -> Iterator[Finding]:
    taught = Clearance(reset_tested_in_contact=all(each.taught for each in context.histories))
    for history in context.histories:
        finding = judge_history(history)
        yield replace(finding, clearance=finding.clearance.joined([taught]))
        yield _starts(context, history.suite)
    if missing := needs.teacher(context):
        yield Finding("skipped", f"recorded starts are not checked: {missing}")
    for task, numbers in context.by_task.items():
        yield _recorded_starts(context, task, numbers)
    yield from _home_pose(context)
    yield from _resumed(context)
    yield from _continuous_replay(context)
    context.runner.close()
    heartbeat(RESET_GRACE)
    yield from _quirks(context, context.benchmark.quirks())
    if context.benchmark.can("drawing_quirks") and context.campaign.benchmark.cameras != []:
        yield Finding(
            "skipped", "probes that draw run with the sweep's resources", waits="renderer"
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
            headline = "This simulator has a known behaviour that changes scores."
            next_step = "mend it as said, or mention it beside the scores"
            yield warning(headline, quirk.message, next_step, quirk.task, evidence)
        else:
            yield Finding("pass", quirk.message, None, quirk.task, evidence)


def _home_pose(context: Context) -> Iterator[Finding]:
    """Here, so that it is told even where another fault keeps every checkpoint from loading."""
    if seen := other_start_pose(context):
        yield warning(
            "The robot starts in another pose than in the demonstrations.",
            f"{seen}. A policy that was trained on them has never been there",
            "start it as they do, or train on episodes from this pose",
        )


def _starts(context: Context, suite: str) -> Finding:
    runner = context.replayer
    own = (each for each in context.benchmark.sequences() if each.suite == suite)
    # Perturbed copies of one start may differ in their looks alone.
    plain = ((context.benchmark.unperturbed(each), each) for each in own)
    distinct = {
        digest_of((base.sequence if base else each).condition): each for base, each in plain
    }
    # By task, since a change of task may rebuild the scene.
    slow = runner.isolate or runner.simulator.can("prepare")
    count = FEW_CONDITIONS if slow else CONDITIONS
    sequences = sorted(islice(distinct.values(), count), key=lambda s: s.subtasks[0].task)

    def start(sequence: Sequence) -> State:
        runner.go_to(sequence)
        return runner.simulator.state()

    def trace(sequence: Sequence) -> Array:
        runner.go_to(sequence)
        actions = runner.benchmark.conventions.actions.wander(runner.hold(), WANDER_STEPS)
        return replay(runner, None, sequence.subtasks[0], actions).states

    states = list(map(start, sequences))
    if not states[0].flat.size:
        return Finding("skipped", f"{suite}: starts are not compared, since it shows only frames")
    finding = judge_starts(suite, states)
    by_task: dict[str, list[Array]] = {}
    for sequence, state in zip(sequences, states, strict=True):
        by_task.setdefault(sequence.subtasks[0].task, []).append(state.flat)
    if finding.verdict == "fail" and all(_count(own) == len(own) > 1 for own in by_task.values()):
        message = f"{suite}: its tasks share their starts, and those of each task all differ"
        return Finding("pass", message, evidence=finding.evidence)
    if finding.verdict == "fail" and not _repeat(list(map(trace, sequences))):
        message = f"{suite}: its starts repeat, but the same actions then go other ways from each"
        return Finding("pass", message, "sensitivity", evidence=finding.evidence)
    return finding


def _count(arrays: list[Array]) -> int:
    return len({(array.round(SAME_STATE_DECIMALS) + 0.0).tobytes() for array in arrays})


def _repeat(arrays: list[Array]) -> bool:
    return len(arrays) >= MIN_CONDITIONS and 2 * _count(arrays) <= len(arrays)


def judge_starts(suite: str, states: list[State]) -> Finding:
    n = len(states)
    robots, scenes = _count([s.robot for s in states]), _count([s.scene for s in states])
    evidence = {"suite": suite, "conditions": n, "robot_states": robots, "scene_states": scenes}
    seen = f"{suite}: {n} official conditions give {robots} robot and {scenes} scene states"
    if not states[0].robot.size:  # the adapter does not tell the robot from the scene
        seen = f"{suite}: {n} official conditions give {scenes} states"
    if _repeat([state.flat for state in states]):
        return fault(
            "The benchmark's starts repeat one another.",
            f"{seen}, so episodes repeat one another",
            "make the reset use its sequence's start. If the task has no more starts, ask for "
            "fewer sequences and more seeds",
            evidence=evidence,
        )
    if robots == 1 and n > 1 and states[0].robot.size:
        message = f"{seen}: the robot always starts in one pose, whatever the teacher's was"
        return Finding("pass", message, "sensitivity", evidence=evidence)
    return Finding("pass", seen, evidence=evidence)


def _recorded_starts(context: Context, task: str, numbers: list[int]) -> Finding:
    offsets, bare_offsets, exact, official = [], [], [], []
    for number in numbers:
        episode, ours = context.episodes[number], context.replays[number]
        offsets.append(float(divergence(ours.states, episode.states)[0]))
        if not needs.bare_replay(context):
            bare = context.bare_replays[number].states
            bare_offsets.append(float(divergence(bare, episode.states)[0]))
        if (start := context.benchmark.official_start(episode)) is not None:
            exact.append(ours.success)
            official.append(
                replay(context.replayer, start, episode.subtask, episode.actions).success
            )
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
    if any(
        ours > stock + RESTORE_TOLERANCE
        for ours, stock in zip(offsets, bare or [0.0] * len(offsets), strict=True)
    ):
        return fault(
            "A reset does not reach the demonstrations' recorded starts.",
            f"the exact reset lands up to {max(offsets):.3g} from the recorded starts"
            + (f", the stock simulator {max(bare):.3g}" if bare else ""),
            "check that nothing resets the scene after the start is set",
            task,
            evidence,
        )
    if n:
        seen += f"; replay succeeds {sum(exact)}/{n} from them"
        seen += f" and {sum(official)}/{n} from official starts"
    if sum(official) < sum(exact):
        message = f"{seen}: open-loop replay depends on its start, which is no fault"
        return Finding("pass", message, "sensitivity", task, evidence)
    return Finding("pass", seen, None, task, evidence)


def _resumed(context: Context) -> Iterator[Finding]:
    """A teacher's episode, going on from a snapshot that was taken as the object begins to move."""
    runner = context.replayer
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
            yield fault(
                "An episode does not go on as before from a saved state.",
                seen,
                "make the snapshot hold velocities, the controller and the grip",
                evidence={"resumed_gap": gap},
            )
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
        context.replayer.go_to(episodes[0].start)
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


GATE = Gate(
    "reset_fidelity", "campaign", check, revision=2, inputs=(inputs.teacher, inputs.cameras)
)
DRAWING = Gate("reset_fidelity", "campaign", check_drawing, inputs=(inputs.cameras,), draws=True)

"""Does the teacher, replayed through the sweep's path, do what it does on the stock simulator?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Replay
from sweepgate.contracts.native import Array
from sweepgate.gates import inputs, needs
from sweepgate.gates._replay.motion import explain_motion
from sweepgate.gates._replay.reports import check_reports
from sweepgate.gates._replay.settling import check_settling
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, untested, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.replay import divergence, replay
from sweepgate.teachers.repairs import Repair, repairs
from sweepgate.teachers.sample import teacher_tasks

# Metres or radians. Before contact, two runs of one simulator agree far more closely than this;
# after it they may part by chance, so states are judged up to the effect onset.
FAILS = "The teacher's own actions often fail when they are replayed."
BETTER_TEACHER = "check that the simulator's version is the one that recorded them"
STATE_TOLERANCE = 0.002
REPAIR_EPISODES = 5  # failing episodes on which each repair is tried
PLOT_POINTS = 100


@dataclass(frozen=True)
class Measured:
    """One episode. Divergences are the largest before the object first moves."""

    episode: str
    success: bool
    bare_success: bool
    from_recording: float
    bare_from_recording: float
    from_bare: float


@dataclass(frozen=True)
class Repaired:
    repair: Repair
    restored: int
    tried: int


def check(context: Context) -> Iterator[Finding]:
    teacher = context.campaign.teacher
    assert teacher is not None
    scripted, no_bare = teacher.source == "scripted", needs.bare_replay(context)
    measured = [measure(context, number) for number in range(len(context.episodes))]
    by_task = context.by_task
    suspect = [
        number
        for numbers in by_task.values()
        if 2 * sum(measured[n].success for n in numbers) <= len(numbers)
        for number in numbers
        if not measured[number].success
    ]
    repaired = find_repair(context, suspect[:REPAIR_EPISODES])
    furthest = max(range(len(measured)), key=lambda number: measured[number].from_bare)
    strays = not no_bare and 2 * sum(m.from_bare > STATE_TOLERANCE for m in measured) > len(
        measured
    )
    cause = explain_motion(context, furthest) if strays else None
    for task, numbers in by_task.items():
        affected = repaired if set(numbers) & set(suspect) else None
        own = [measured[n] for n in numbers]
        finding = (
            judge_alone(task, own, affected)
            if no_bare
            else judge(task, own, affected, scripted, cause)
        )
        yield replace(finding, evidence={**finding.evidence, "plot": _plot(context, numbers[0])})
    if no_bare:
        yield Finding("skipped", f"a fault of the adapter is not told from the data's: {no_bare}")
    else:
        yield from check_reports(context)
    if not (repaired or scripted or no_bare):
        yield from check_settling(context)
    yield from _absolute_actions(context, [n for n, m in enumerate(measured) if not m.success])
    if unseen := [t for t in teacher_tasks(teacher, context.benchmark) if t not in by_task]:
        message = (
            f"no teacher episode was replayed for {len(unseen)} of the tasks; "
            "set teacher.episodes to take some of every task that the teacher has"
        )
        yield Finding("skipped", message, evidence={"tasks": unseen})


def measure(context: Context, number: int) -> Measured:
    episode = context.episodes[number]
    ours = context.replays[number]
    bare = ours if needs.bare_replay(context) else context.bare_replays[number]

    def before_contact(first: Array, second: Array) -> float:
        return float(divergence(first, second)[: ours.onset].max())

    return Measured(
        episode.name,
        ours.success,
        bare.success,
        before_contact(ours.states, episode.states),
        before_contact(bare.states, episode.states),
        before_contact(ours.states, bare.states),
    )


def find_repair(context: Context, failing: Sequence[int]) -> Repaired | None:
    """The first repair that restores most of the failing episodes."""
    for repair in repairs(context.benchmark.conventions.actions):
        restored = 0
        for tried, number in enumerate(failing, 1):
            restored += _restores(context, number, repair)
            if 2 * (tried - restored) >= len(failing):
                break
        # One episode alone may come right by luck, unless it is the only one.
        if 2 * restored > len(failing) and restored >= min(2, len(context.episodes)):
            return Repaired(repair, restored, len(failing))
    return None


def _restores(context: Context, number: int, repair: Repair) -> bool:
    episode = context.episodes[number]
    actions = repair.apply(episode.actions)
    if not repair.absolute and np.array_equal(actions, episode.actions):
        return False
    try:
        trace = replay(context.replayer, episode.start, episode.subtask, actions, repair.absolute)
    except SweepgateError:  # the simulator cannot take these actions
        return False
    before = divergence(context.replays[number].states, episode.states).mean()
    after = divergence(trace.states, episode.states).mean()
    return trace.success and bool(after < repair.divergence_share * before)


def judge(
    task: str,
    episodes: Sequence[Measured],
    repaired: Repaired | None,
    scripted: bool,
    cause: str | None = None,
) -> Finding:
    n = len(episodes)
    ours, bare = sum(e.success for e in episodes), sum(e.bare_success for e in episodes)
    evidence = {
        "episodes": [asdict(episode) for episode in episodes],
        "n": n,
        "successes": ours,
        "successes_bare": bare,
    }
    seen = f"replay succeeds {ours}/{n} through sweepgate and {bare}/{n} on the stock simulator"
    # A scripted episode was recorded through our own path, so only the bare run can tell on it.
    strays = [
        e
        for e in episodes
        if e.from_bare > STATE_TOLERANCE
        and (scripted or e.from_recording > e.bare_from_recording + STATE_TOLERANCE)
    ]
    adapter = "check the benchmark adapter's"
    if 2 * len(strays) > n:
        message = (
            f"{seen}, and in {len(strays)}/{n} episodes the states part from the stock simulator's "
            f"by up to {max(e.from_bare for e in strays):.3g} before anything is touched"
        )
        next_step = "mend the benchmark adapter's `step` or `reset`, or report this"
        if cause:
            message += f": {cause}"
        elif repaired:
            message += f": the benchmark adapter acts as if {repaired.repair.fault}"
        else:
            message += ". The cause is in the benchmark adapter, and was not found"
        headline = "The adapter moves the robot otherwise than the stock simulator does."
        return fault(headline, message, next_step, task, evidence)
    if 2 * (bare - ours) > bare and bare >= min(n, 2):
        close = all(e.from_bare <= STATE_TOLERANCE for e in episodes)
        where = "success check and gripper" if close else "reset and stepping"
        return fault(
            "Recorded actions succeed on the stock simulator, but not through the adapter.",
            seen,
            f"{adapter} {where}",
            task,
            evidence,
        )
    if repaired:
        return _repaired(task, seen, repaired, evidence)
    seen += (
        f", within {max(e.from_recording for e in episodes):.2g} of the recorded states "
        f"before contact (stock: {max(e.bare_from_recording for e in episodes):.2g})"
    )
    if ours == n:
        return Finding("pass", seen, None, task, evidence)
    if ours < bare:
        return warning(
            "Recorded actions succeed less often through the adapter than on the stock simulator.",
            f"{seen}: too few episodes differ to tell why",
            "raise `teacher.episodes` to find the cause",
            task,
            evidence,
            kind=None,
        )
    message = f"{seen}: the adapter is not the cause"
    if 2 * ours > n:
        return Finding("pass", message, "sensitivity", task, evidence)
    return warning(FAILS, message, BETTER_TEACHER, task, evidence)


def judge_alone(task: str, episodes: Sequence[Measured], repaired: Repaired | None) -> Finding:
    """With no stock simulator to hold our path against."""
    n, ours = len(episodes), sum(episode.success for episode in episodes)
    seen, evidence = f"replay succeeds {ours}/{n} through sweepgate", {"n": n, "successes": ours}
    if repaired:
        return _repaired(task, seen, repaired, evidence)
    seen += f", within {max(e.from_recording for e in episodes):.2g} of the recorded states"
    if ours == n:
        return Finding("pass", seen, None, task, evidence)
    message = f"{seen}: the teacher is imperfect in open loop, or the adapter's reset or step is"
    if 2 * ours > n:
        return Finding("pass", message, "bound", task, evidence)
    return untested(FAILS, message, BETTER_TEACHER, task, evidence)


def _repaired(task: str, seen: str, repaired: Repaired, evidence: Mapping[str, object]) -> Finding:
    repair = repaired.repair
    return fault(
        "The recorded actions follow another convention than the simulator's.",
        f"{seen}; {repair.fault}, since undoing that restores "
        f"{repaired.restored}/{repaired.tried} failing episodes",
        repair.fix,
        task,
        {**evidence, "repair": repair.name},
    )


def _absolute_actions(context: Context, failing: Sequence[int]) -> Iterator[Finding]:
    """Where the data also holds poses, they show how much is owed to relative actions."""
    episodes = [context.episodes[number] for number in failing[:REPAIR_EPISODES]]
    outcomes = [
        replay(context.replayer, e.start, e.subtask, e.absolute_actions, absolute=True).success
        for e in episodes
        if e.absolute_actions is not None
    ]
    if any(outcomes):
        message = (
            f"{sum(outcomes)}/{len(outcomes)} episodes that fail with relative actions succeed "
            "with the data's own absolute ones: its relative actions drift in open loop"
        )
        evidence = {"successes_absolute": sum(outcomes), "n": len(outcomes)}
        yield Finding("pass", message, "sensitivity", evidence=evidence)


def _plot(context: Context, number: int) -> dict[str, object]:
    episode = context.episodes[number]
    stride = len(episode.actions) // PLOT_POINTS + 1
    runs: dict[str, Replay] = {"sweepgate": context.replays[number]}
    if not needs.bare_replay(context):
        runs["stock simulator"] = context.bare_replays[number]
    return {
        "kind": "lines",
        "x": f"step of {episode.name}" + (f" (×{stride})" if stride > 1 else ""),
        "y": "divergence from the recorded state",
        "series": {
            name: divergence(run.states, episode.states)[::stride] for name, run in runs.items()
        },
    }


GATE = Gate(
    "teacher_replay",
    "campaign",
    check,
    question="whether the teacher replays as on the stock simulator",
    revision=2,
    inputs=(inputs.teacher,),
    needs=(needs.teacher,),
)

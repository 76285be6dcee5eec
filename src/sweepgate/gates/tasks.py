"""Are the tasks posed in words, whole and unsolved at the start, and judged as they should be?"""

import re
from collections.abc import Iterator, Mapping
from math import ceil

import numpy as np

from sweepgate.benchmarks.base import Body, Sequence, Subtask
from sweepgate.gates import inputs, needs
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.replay import divergence, play_back

IDLE_STEPS = 20  # objects have settled by then
IDLE_TASKS = 40  # each may cost a scene
IDLE_STARTS = 4  # of a task whose first start was solved
FALL = 0.3  # metres; a start may drop its objects onto the table from half of that
SAME_STATE = 1e-6  # two runs this close must get one verdict
IDENTIFIER = re.compile(r"\S*[_\d]\S*")
FILE_NAME = re.compile(r"[^\W_]_\w|\.(bddl|hdf5|xml|json|ya?ml)\b")


def check(context: Context) -> Iterator[Finding]:
    sequences = context.benchmark.sequences()
    yield judge_instructions([subtask for each in sequences for subtask in each.subtasks])
    yield from _idle(context, sequences)
    if context.episodes and (missing := needs.bare_replay(context)):
        yield Finding("skipped", f"the success check is not held against the stock one: {missing}")
        return
    for task, numbers in context.by_task.items():
        pairs = []
        for number in numbers:
            ours, bare = context.replays[number], context.bare_replays[number]
            first = min(filter(None, (ours.completion, bare.completion)), default=None)
            if first and divergence(ours.states, bare.states)[: first + 1].max() <= SAME_STATE:
                pairs.append((ours.completion, bare.completion))
        if pairs:
            yield judge_oracle(task, pairs)


def judge_instructions(subtasks: list[Subtask]) -> Finding:
    texts: dict[str, dict[str, None]] = {}
    for subtask in subtasks:
        texts.setdefault(subtask.task, {})[subtask.instruction] = None
    for task, own in texts.items():
        if len(own) > 1 and len({" ".join(IDENTIFIER.sub("", text).split()) for text in own}) == 1:
            first, second, *_ = own
            return fault(
                "The instruction holds an identifier that changes from start to start.",
                f"the instruction changes from start to start by an identifier alone ({first!r}, "
                f"{second!r})",
                "take it from the task's definition, not from a file's name",
                task,
            )
    for task, own in texts.items():
        if odd := [text for text in own if FILE_NAME.search(text) or not text.strip()]:
            return warning(
                "An instruction is empty, or looks like a file's name.",
                f"the instruction {odd[0]!r} is empty or reads like a file's name",
                "check that the policy was trained on such text",
                task,
            )
    return Finding("pass", f"the instructions of {len(texts)} tasks hold no identifier")


def _idle(context: Context, sequences: list[Sequence]) -> Iterator[Finding]:
    runner, verdicts = context.runner, set()
    scenes: dict[str, Finding] = {}

    def solved(start: Sequence) -> bool:
        runner.go_to(start)
        before = runner.simulator.objects()
        idle = context.benchmark.chunk(np.tile(runner.hold(), (IDLE_STEPS, 1)))
        outcome = play_back(runner, None, start.subtasks[0], [idle], lambda _: None).outcome
        verdicts.add(outcome)
        if before:
            task = start.subtasks[0].task
            scenes.setdefault(task, judge_scene(task, before, runner.simulator.objects()))
        return outcome == "success"

    starts: dict[str, list[Sequence]] = {}
    for sequence in sequences:
        starts.setdefault(sequence.subtasks[0].task, []).append(sequence)
    tried = list(starts)[:: ceil(len(starts) / IDLE_TASKS)]
    free = False
    for task in tried:
        first, *others = starts[task][:IDLE_STARTS]
        if solved(first):
            free = True
            yield judge_idle(task, 1 + sum(map(solved, others)), 1 + len(others))
    yield from scenes.values()
    if verdicts == {"completed"}:
        yield Finding("skipped", f"the benchmark reports no success in {IDLE_STEPS} idle steps")
    elif not free:
        message = (
            f"a robot that does nothing for {IDLE_STEPS} steps solves none of {len(tried)} tasks"
        )
        yield Finding("pass", message, evidence={"tasks": tried})


def judge_scene(task: str, before: Mapping[str, Body], after: Mapping[str, Body]) -> Finding:
    """Of the objects at a start, and once the robot has held still."""
    drops = {name: float(before[name].position[2] - after[name].position[2]) for name in after}
    unseen = [name for name in after if after[name].in_view is False]
    evidence, idle = {"drops": drops, "out_of_view": unseen}, f"in {IDLE_STEPS} idle steps"
    cure = "check that the scene's files, such as its table, are all there"
    if fallen := [name for name, drop in drops.items() if drop > FALL]:
        return fault(
            "Objects fall out of the scene while the robot holds still.",
            f"{', '.join(fallen)} fell up to {max(drops.values()):.1f} m {idle}",
            cure,
            task,
            evidence,
        )
    if unseen and len(unseen) == len(after) and not any(b.in_view for b in before.values()):
        return fault(
            "The cameras see none of the task's objects.",
            f"no object of the task is in view ({', '.join(unseen)})",
            cure,
            task,
            evidence,
        )
    if left := [name for name in unseen if before[name].in_view]:
        return warning(
            "Objects leave the view while the robot holds still.",
            f"{', '.join(left)} left the view {idle}",
            f"unless the task moves them, {cure}",
            task,
            evidence,
        )
    return Finding("pass", f"its {len(after)} objects stay in place {idle}", None, task, evidence)


def judge_idle(task: str, successes: int, n: int) -> Finding:
    seen = f"a robot that does nothing succeeds from {successes}/{n} starts"
    evidence = {"successes": successes, "n": n}
    if 2 * successes > n:
        return fault(
            "A robot that does nothing solves the task.",
            f"{seen}: the task starts solved, or its success check is too lenient",
            "check the task's starts and its success check",
            task,
            evidence,
        )
    return warning(
        "A robot that does nothing solves the task from some starts.",
        f"{seen}, which flatters every policy",
        "say so beside the scores, or mend those starts",
        task,
        evidence,
    )


def judge_oracle(task: str, pairs: list[tuple[int | None, int | None]]) -> Finding:
    """A pair is the step of success on our path and on the stock simulator, in the same states."""
    n, evidence = len(pairs), {"completions": pairs}
    early = sum((ours or np.inf) < (bare or np.inf) for ours, bare in pairs)
    late = sum((ours or np.inf) > (bare or np.inf) for ours, bare in pairs)
    if not early and not late:
        message = f"success comes at the stock simulator's step in {n}/{n} episodes"
        return Finding("pass", message, None, task, evidence)
    how = "is too lenient" if early >= late else "misses successes"
    return fault(
        f"The adapter's success check {how}.",
        f"in the same states, success is granted sooner than by the benchmark's own check in "
        f"{early}/{n} episodes, and later or never in {late}/{n}: the adapter's success "
        f"check {how}",
        "have its `succeeded` call the benchmark's own check",
        task,
        evidence,
    ).blocking_if(2 * (early + late) > n)


GATE = Gate("tasks", "campaign", check, revision=2, inputs=(inputs.teacher,))

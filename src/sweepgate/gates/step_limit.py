"""Does the step limit leave time for the task?"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from sweepgate.benchmarks.base import Sequence
from sweepgate.gates import inputs, needs
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.gates.sign_test import PairedSignTest
from sweepgate.gates.trials import Trials
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.record import Rollout

LONGER = 4  # times the limit, or twice the teacher's length, is tried; the official one at most


def check(context: Context) -> Iterator[Finding]:
    benchmark, resolution = context.benchmark, context.evaluator.resolution
    starts = {sequence.subtasks[0].task: sequence for sequence in benchmark.sequences()}
    official = {task: benchmark.step_limit(start) for task, start in starts.items()}
    limits = {task: context.runner.step_limit(start, resolution) for task, start in starts.items()}
    if not (below := [task for task in starts if limits[task] < official[task]]):
        yield Finding("pass", "the step limit is not below the official one")
        return
    needed = {
        task: round(median(len(context.episodes[n].actions) for n in numbers))
        for task, numbers in context.by_task.items()
    }
    short = [task for task in below if limits[task] < needed.get(task, official[task])]
    first = (short or below)[0]
    seen = f"the step limit is {limits[first]}, and the official one {official[first]}"
    if not short:
        seen += f"; the teacher needs at most {max(needed.values())}" if needed else ""
        yield Finding("pass", seen)
        return

    more = {t: min(max(LONGER * limits[t], 2 * needed.get(t, 0)), official[t]) for t in short}

    def longer(start: Sequence) -> Rollout:
        steps = more[start.subtasks[0].task]
        return context.evaluator.play(start, GATE_SEED, replace(resolution, max_steps=steps))[0]

    try:
        trials = Trials(context)
        failing = [task for task in trials.failing if task in short] if trials.has_verdict else []
        test = trials.confirm(failing, longer) if failing else None
    except NoAnswer as error:  # errors are for `smoke` to judge
        yield Finding("skipped", f"the policy gave no answer: {error}")
        return
    taught = [f"{needed[task]} steps for {task}" for task in failing or short if task in needed]
    seen += f", where the teacher needs {', '.join(taught[:3])}" if taught else ""
    # People demonstrate slowly, so their length says little against a policy that sometimes wins.
    too_short = bool(taught and failing) and not any(
        trials.won(trials.declared(s)) for s in trials.tally if s.subtasks[0].task in failing
    )
    if test and test.confirmed:
        seen += f". The policy was given {max(more[task] for task in failing)} steps as a trial"
    finding = judge(seen, test, too_short, "contract" if resolution.max_steps else "benchmark")
    if finding.verdict == "fail" and context.is_early and not too_short:  # it may only be slow
        finding = finding.blocking_if(False)
    yield finding


def judge(seen: str, test: PairedSignTest | None, too_short: bool, section: str) -> Finding:
    """`test` is None where it does not mostly fail. `too_short`: the teacher needs more steps,
    and the policy never succeeds."""
    fix = f"raise or remove `{section}.max_steps`"
    if test is None:
        return Finding("pass", f"{seen}; it does not mostly fail for that")
    if not test.confirmed:
        message = f"{seen}; it mostly fails, but with more steps too"
        return (
            warning(
                "The step limit is shorter than the teacher needs.",
                message,
                f"to score a better checkpoint, {fix}",
            )
            if too_short
            else Finding("pass", message)
        )
    return fault(
        "The step limit ends episodes before the policy can finish them.",
        f"{seen}. With more steps it succeeds {test.score} from the same starts",
        fix,
        evidence={"p": test.p},
    ).blocking_if(too_short or not test.both + test.losses)


GATE = Gate(
    "step_limit",
    "series",
    check,
    question="whether the step limit leaves it time",
    inputs=(inputs.teacher,),
    needs=(needs.contract,),
)

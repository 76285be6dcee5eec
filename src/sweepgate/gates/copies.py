"""Do as many models and simulators fit as a job of the sweep holds at once?"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from sweepgate.gates import inputs
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.batching import NamedOpener
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import Lost
from sweepgate.run.job_workers import open_job_workers, simulators_of
from sweepgate.run.run import Run


def _several_copies(context: Context) -> str | None:
    if simulators_of(context.checkpoint, context.cores) == 1:
        return "a job has one simulator and one model, as the other gates had"
    return None


def check(context: Context) -> Iterator[Finding]:
    run, name, batch = context.run, str(context.name), context.clearance.batch
    count = simulators_of(context.checkpoint, context.cores)
    opener = partial(_open, run, name, context.clearance.fast is True)
    with open_job_workers(run, context.policy_log, count, batch, opener) as workers:
        results = [result for _, result in workers.run(range(count))]  # an idle worker keeps all
    faults = []
    for result in results:
        if isinstance(result, Lost):
            if result.changed:
                raise result.changed
            faults.append((result.cause, result.killed))
        elif result.error:
            faults.append((result.error, result.killed))
    what = f"{count} simulators and {'one shared model' if batch else f'{count} models'}"
    if not faults:
        message = f"{what} ran at once, as in a job of the sweep"
        yield Finding("pass", message, rollouts=count, clearance=Clearance(simulators=count))
        return
    if context.cores == run.spare_cores != run.campaign.sweep.cores:
        yield warning(
            "Several copies of the model do not fit, so each job runs one.",
            f"each job has one simulator, since of {what} at once, one failed: {faults[0][0]}",
            "nothing, or give the policy `act_batch` so that the simulators share one model",
            rollouts=count,
        )
        return
    yield fault(
        "Several copies of the model and the simulator cannot run at once.",
        f"one model and simulator work, but of {what} at once, as in a job of the sweep, "
        f"{len(faults)} failed: {faults[0][0]}",
        "if memory ran out, lower sweep.cores"
        + ("" if batch else ", or give the policy `act_batch` so that they share one model"),
        killed=any(killed for _, killed in faults),
        rollouts=count,
    )


@contextmanager
def _open(
    run: Run, name: str, fast: bool, policy: NamedOpener
) -> Iterator[Callable[[int], Rollout]]:
    benchmark, checkpoint = run.adapter, run.campaign.checkpoints[name]
    with (
        Runner(benchmark, fast=fast) as runner,
        closing(Evaluator(runner, checkpoint, run.logs, partial(policy, name))) as evaluator,
    ):
        one_step = replace(evaluator.resolution, max_steps=1)
        yield lambda _: evaluator.play(benchmark.sequences()[0], 0, one_step)[0]


GATE = Gate("copies", "series", check, inputs=(inputs.cores,), needs=(_several_copies,), alone=True)

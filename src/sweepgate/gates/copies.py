"""Do as many models and simulators fit as a job of the sweep holds at once?"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from sweepgate.benchmarks.base import Benchmark
from sweepgate.gates.finding import KILLED, Finding
from sweepgate.rollout.batching import PolicyOpener
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import Lost
from sweepgate.run.crew import open_crew, simulators_of
from sweepgate.run.run import Run


def check_copies(run: Run, name: str, benchmark: Benchmark, cores: int, batch: bool) -> Finding:
    """It runs in the job's own process, once the other gates' model and simulator are gone."""
    if (count := simulators_of(run.campaign.checkpoints[name], cores)) == 1:
        return Finding("skipped", "a job has one simulator and one model, as the other gates had")
    log, opener = run.logs / f"gates-{name}.policy.log", partial(_open, run, name, benchmark)
    with open_crew(run, name, benchmark, log, cores, batch, opener) as workers:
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
        return Finding("pass", f"{what} ran at once, as in a job of the sweep", rollouts=count)
    message = (
        f"one model and simulator work, but of {what} at once, as in a job of the sweep, "
        f"{len(faults)} failed: {faults[0][0]}. If memory ran out, lower sweep.cores"
        + ("" if batch else ", or give the policy `act_batch` so that they share one model")
    )
    killed = any(killed for _, killed in faults)
    return Finding("fail", message, "defect", evidence={KILLED: killed}, rollouts=count)


@contextmanager
def _open(
    run: Run, name: str, benchmark: Benchmark, policy: PolicyOpener
) -> Iterator[Callable[[int], Rollout]]:
    checkpoint = run.campaign.checkpoints[name]
    with (
        Runner(benchmark, fast=run.campaign.sweep.fast) as runner,
        closing(Evaluator(runner, checkpoint, run.logs, policy)) as evaluator,
    ):
        one_step = replace(evaluator.resolution, max_steps=1)
        yield lambda _: evaluator.play(benchmark.sequences()[0], 0, one_step)[0]

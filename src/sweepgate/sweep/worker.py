"""One worker of a shard: a simulator and a policy, playing episodes."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sweepgate.benchmarks.base import Benchmark
from sweepgate.gates import verdicts
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.fingerprint import Fingerprint, compare, take_fingerprint
from sweepgate.rollout.runner import Runner
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Episode, sequences_by_key, to_rows

CHECK_NODE = "check-node"  # the job that comes before any episode
Job = Episode | str


@contextmanager
def open_worker(
    run: Run, name: str, benchmark: Benchmark, log: Path
) -> Iterator[Callable[[Job], Any]]:
    findings = verdicts.checkpoint_findings(run, name)
    fast = run.campaign.sweep.fast and all(verdicts.evidence_of(findings, "fast"))
    sequences = sequences_by_key(benchmark)
    with (
        Runner(benchmark, fast=fast) as runner,
        closing(Evaluator(runner, run.campaign.checkpoints[name], log)) as evaluator,
    ):

        def check_node() -> dict[str, Any]:
            found = take_fingerprint(runner, evaluator.resolution.view)
            node = {**found.hardware, "renderer": found.renderer, "fast": fast}
            for reference in verdicts.evidence_of(findings, "fingerprint"):
                node["difference"] = asdict(compare(found, Fingerprint(**reference)))
            return node

        def handle(job: Job) -> Any:
            if isinstance(job, str):
                return check_node()
            sequence = sequences.of(job)
            return to_rows(name, job, sequence, evaluator.play(sequence, job.seed))

        yield handle

"""What a run has come to: which checkpoints have a score, and which of those may be compared."""

from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark
from sweepgate.gates import verdicts
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Swept
from sweepgate.gates.running import review_sweep
from sweepgate.run.run import Run
from sweepgate.sweep import breaker, store
from sweepgate.sweep.attempts import read_errors
from sweepgate.sweep.episodes import planned_episodes


@dataclass
class Standings:
    findings: list[Finding]
    planned: int  # episodes of each checkpoint
    swept: dict[str, store.Collected] = field(default_factory=dict)
    errors: dict[str, pa.Table] = field(default_factory=dict)  # of those: every attempt's
    scored: list[str] = field(default_factory=list)  # a part of a sweep is no score
    compared: list[str] = field(default_factory=list)  # not blocked, and scored as the others were
    problems: list[str] = field(default_factory=list)


def _drawn_otherwise(run: Run, name: str) -> bool:
    """By gates that ran again in the middle of this run."""
    files = list(store.shard_folder(run, name).glob("*.parquet"))
    ran = verdicts.clearance(run, name).machine.run == run.id
    return ran and len(files) > len(store.shard_files(run, name))


def gather(run: Run, benchmark: Benchmark) -> Standings:
    """Raises `SweepgateError` if something is missing that nothing accounts for."""
    planned = planned_episodes(run.campaign, benchmark)
    standings = Standings(verdicts.findings_so_far(run), len(planned))
    findings, cleared = standings.findings, set(verdicts.cleared_checkpoints(run))
    sound = verdicts.campaign_passed(run)
    for name in run.campaign.checkpoints:
        gone = run.gone.get(name) if sound else None
        if cause := run.why_stopped(name):
            standings.problems.append(
                f"{name} has no score: during the run, {cause}. Run the same command again"
            )
            continue
        if not (name in cleared or gone):
            if not any(f.blocks and f.checkpoint in (None, name) for f in findings):
                raise SweepgateError(
                    f"the verdict of a gate for {name} is missing or damaged. "
                    "Run the same command again"
                )
            continue
        collected = store.collect(store.shard_files(run, name), planned, name)
        standings.swept[name] = collected
        standings.errors[name] = read_errors(run, name, collected.episodes)
        if tripped := breaker.finding_of(run, name):
            findings.append(tripped)
        if len(collected.episodes) == len(planned) or (
            gone and gone.entry.scored and collected.episodes
        ):
            standings.scored.append(name)
            findings += review_sweep(
                run, name, Swept(collected.rollouts, partial(store.sample, collected))
            )
            if not (gone and gone.changes) and not any(
                f.blocks and f.checkpoint == name for f in findings
            ):
                standings.compared.append(name)
        elif not gone and _drawn_otherwise(run, name):
            standings.problems.append(
                f"{name} has no score yet: some episodes are from another renderer than these "
                "machines have. Run the same command again, which plays those here"
            )
        elif not (gone or (tripped and tripped.blocks)):
            missing = [episode for episode in planned if episode not in collected.episodes]
            raise SweepgateError(
                f"{name} lacks {len(missing)} of its {len(planned)} episodes, first {missing[0]}: "
                "a shard's file is missing or damaged. Run the same command again"
            )
    standings.problems += [
        f"{name} has no score, since {waiting.reason}. Run the same command again when it is"
        for name, waiting in run.waiting.items()
        if waiting.asked_for
    ]
    return standings

"""Packing the missing episodes into shards."""

import math

from sweepgate.base.digests import digest_of
from sweepgate.base.files import write_text
from sweepgate.base.model import Strict
from sweepgate.campaign.model import SweepSettings
from sweepgate.gates import verdicts
from sweepgate.gates.clearance import JOB_START_SECONDS, Cost
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Episode, planned_episodes
from sweepgate.sweep.store import finished_episodes, shard_files

UNMEASURED_SHARD_SIZE = 25
START_SHARE = 0.05  # of a job, that starting and loading the model may take
RUNTIME_SHARE = 1 / 3  # of the time limit that a shard is meant to fill: episodes vary


class CheckpointPlan(Strict):
    """The shards that one run has to do for one checkpoint."""

    checkpoint: str
    shards: dict[str, list[Episode]]  # named by their episodes, so that a rerun meets its journal
    seconds: float | None  # an estimate for all the jobs together

    def save(self, run: Run) -> None:
        write_text(run.folder / f"plan-{self.checkpoint}.json", self.model_dump_json())

    @classmethod
    def load(cls, run: Run, checkpoint: str) -> "CheckpointPlan":
        return cls.model_validate_json((run.folder / f"plan-{checkpoint}.json").read_bytes())


def plan_sweep(run: Run, names: list[str] | None = None) -> list[CheckpointPlan]:
    """By default, for the checkpoints that their gates have cleared."""
    sweep = run.campaign.sweep
    planned = planned_episodes(run.campaign, run.benchmark)
    names = verdicts.cleared_checkpoints(run) if names is None else names
    costs = {name: verdicts.clearance(run, name).cost for name in names}
    plans = []
    for name in names:
        cost = costs[name] or next(filter(None, costs.values()), None)  # most likely alike
        size = shard_size(sweep, cost, len(planned))
        missing = missing_episodes(run, name, planned)
        parts = [missing[start : start + size] for start in range(0, len(missing), size)]
        seconds = cost and sum(cost.job_seconds(len(part), sweep.cores) for part in parts)
        shards = {digest_of(part): part for part in parts}
        plans.append(
            CheckpointPlan.model_construct(checkpoint=name, shards=shards, seconds=seconds)
        )
    return plans


def missing_episodes(run: Run, checkpoint: str, planned: list[Episode]) -> list[Episode]:
    finished = finished_episodes(shard_files(run, checkpoint))
    return [episode for episode in planned if episode not in finished]


def shard_size(sweep: SweepSettings, cost: Cost | None, planned: int) -> int:
    """The smallest size at which starting is a small share of a job, evened out over the shards."""
    if sweep.shard_size or cost is None:
        return sweep.shard_size or UNMEASURED_SHARD_SIZE
    seconds = min(
        (JOB_START_SECONDS + cost.load_seconds) / START_SHARE, 60 * sweep.runtime * RUNTIME_SHARE
    )
    size = max(1, int(seconds / cost.episode_seconds)) * sweep.cores
    return math.ceil(planned / math.ceil(planned / size))


def describe_plan(plans: list[CheckpointPlan], sweep: SweepSettings) -> str:
    shards = [shard for plan in plans for shard in plan.shards.values()]
    words = f"The sweep has {sum(map(len, shards)):,} episodes to run, in {len(shards):,} shard"
    words += "s" * (len(shards) != 1)
    measured = all(plan.seconds is not None for plan in plans)
    hours = (
        sum(plan.seconds or 0 for plan in plans) / 3600
        if measured
        else len(shards) * sweep.runtime / 60
    )
    amount, unit = (hours * sweep.gpus, "GPU") if sweep.gpus else (hours * sweep.cores, "core")
    cost = f"{amount:,.{2 if amount < 10 else 0}f} {unit} hours"
    if measured:
        return f"{words}: about {cost}."
    return f"{words}: {cost} at their time limit. No gate has measured the true cost yet."

"""Packing a round's episodes into shards, and small shards into jobs."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sweepgate.base.digests import digest_of
from sweepgate.base.files import write_text
from sweepgate.base.model import Strict
from sweepgate.campaign.model import SweepSettings
from sweepgate.gates.clearance import JOB_START_SECONDS, Cost
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Episode

UNMEASURED_SHARD_SIZE = 25
START_SHARE = 0.05  # of a job, that starting and loading the model may take
RUNTIME_SHARE = 1 / 3  # of the time limit that a shard is meant to fill: episodes vary

Shard = tuple[str, str]  # its checkpoint, and its name


class CheckpointPlan(Strict):
    """Shards of one checkpoint."""

    checkpoint: str
    shards: dict[str, list[Episode]]  # named by their episodes, so that a rerun meets its journal
    seconds: float | None  # an estimate for all its jobs together
    # A job is named after its first shard. It then plays these, of the same series.
    jobs: dict[str, list[Shard]] = {}

    def save(self, run: Run) -> None:
        """With those of the run's earlier rounds."""
        whole = self
        with suppress(FileNotFoundError):
            earlier = self.load(run, self.checkpoint)
            merged = {"shards": earlier.shards | self.shards, "jobs": earlier.jobs | self.jobs}
            whole = self.model_copy(update=merged)
        write_text(run.folder / f"plan-{self.checkpoint}.json", whole.model_dump_json())

    @classmethod
    def load(cls, run: Run, checkpoint: str) -> "CheckpointPlan":
        return cls.model_validate_json((run.folder / f"plan-{checkpoint}.json").read_bytes())


def pack(
    run: Run,
    missing: Mapping[str, list[Episode]],
    costs: Mapping[str, Cost | None],
    planned: Mapping[str, int],
    slots: int = 1,
) -> list[CheckpointPlan]:
    """`planned`: the episodes of each whole sweep. `slots`: jobs that are known to run at once."""
    sweep, usual = run.campaign.sweep, next(filter(None, costs.values()), None)  # most likely alike
    costs = {name: cost or usual for name, cost in costs.items()}
    share = math.ceil(sum(map(len, missing.values())) / slots)
    shards = {}
    for name, episodes in missing.items():
        size = shard_size(sweep, cost := costs[name], planned[name])
        if cost and not sweep.shard_size and cost.work(share, sweep.cores) > cost.start_seconds:
            size = min(size, share)
        parts = (episodes[start : start + size] for start in range(0, len(episodes), size))
        shards[name] = {digest_of(part): part for part in parts}
    jobs: dict[str, dict[str, list[Shard]]] = {name: {} for name in missing}
    for series in run.series:
        names = [name for name in series.checkpoints if name in shards]
        sizes = {(name, key): len(part) for name in names for key, part in shards[name].items()}
        for (name, key), *others in _jobs(sweep, sizes, costs, slots):
            jobs[name][key] = others

    def seconds(name: str) -> float | None:
        if (cost := costs[name]) is None:
            return None
        own = (cost.load_seconds + cost.work(len(p), sweep.cores) for p in shards[name].values())
        return sum(own) + JOB_START_SECONDS * len(jobs[name])

    return [
        CheckpointPlan.model_construct(
            checkpoint=name, shards=shards[name], seconds=seconds(name), jobs=jobs[name]
        )
        for name in missing
    ]


def _jobs(
    sweep: SweepSettings, sizes: Mapping[Shard, int], costs: Mapping[str, Cost | None], slots: int
) -> Iterator[list[Shard]]:
    """Shards share a job until starting it is a small part of it, or it has `shard_size`."""
    room = sweep.shard_size or min(JOB_START_SECONDS / START_SHARE, _most_seconds(sweep))

    def load_of(shard: Shard) -> float:
        if sweep.shard_size:
            return sizes[shard]
        cost = costs[shard[0]]
        return cost.load_seconds + cost.work(sizes[shard], sweep.cores) if cost else room

    loads = {shard: load_of(shard) for shard in sizes}
    yield from ([shard] for shard, load in loads.items() if 2 * load > room)
    small = {shard: load for shard, load in loads.items() if 2 * load <= room}
    even = (total := sum(small.values())) / max(math.ceil(total / room), slots)
    job, filled = list[Shard](), 0.0
    for shard, load in small.items():
        if job and (filled + load / 2 > even or filled + load > room):
            yield job
            job, filled = [], 0.0
        job, filled = [*job, shard], filled + load
    yield from [job] * bool(job)


def _most_seconds(sweep: SweepSettings) -> float:
    return 60 * sweep.runtime * RUNTIME_SHARE


def shard_size(sweep: SweepSettings, cost: Cost | None, planned: int) -> int:
    """The smallest size at which starting is a small share of a job, evened out over the shards."""
    if sweep.shard_size or cost is None:
        return sweep.shard_size or UNMEASURED_SHARD_SIZE
    seconds = min(cost.start_seconds / START_SHARE, _most_seconds(sweep))
    size = max(1, int(seconds / cost.episode_seconds)) * sweep.cores
    return math.ceil(planned / math.ceil(planned / size))


def describe_plan(
    plans: list[CheckpointPlan], sweep: SweepSettings, subject: str = "The sweep"
) -> str:
    episodes = sum(len(shard) for plan in plans for shard in plan.shards.values())
    jobs = sum(len(plan.jobs) for plan in plans)
    words = f"{subject} has {episodes:,} episodes to run, in {jobs:,} job" + "s" * (jobs != 1)
    measured = all(plan.seconds is not None for plan in plans)
    hours = (
        sum(plan.seconds or 0 for plan in plans) / 3600 if measured else jobs * sweep.runtime / 60
    )
    amount, unit = (hours * sweep.gpus, "GPU") if sweep.gpus else (hours * sweep.cores, "core")
    cost = f"{amount:,.{1 if amount < 10 else 0}f} {unit} hours"
    if amount < 1:
        cost = f"{max(round(60 * amount), 1)} min on one {unit}"
    if measured:
        return f"{words}: about {cost}."
    return f"{words}: at most {cost}. The gates will measure the true cost."

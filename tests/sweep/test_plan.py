"""Shard sizes and the breaker's judgement, without a simulator."""

import pyarrow as pa
import pytest

from sweepgate.campaign.model import SweepSettings
from sweepgate.gates.clearance import JOB_START_SECONDS, Cost
from sweepgate.sweep.breaker import judge_errors
from sweepgate.sweep.episodes import Episode
from sweepgate.sweep.plan import CheckpointPlan, describe_plan, shard_size


@pytest.mark.parametrize("cost", [Cost(0.1, 0.5), Cost(90, 20), Cost(30, 3)])
@pytest.mark.parametrize("cores", [1, 8])
def test_loading_is_a_small_share_of_a_job_that_fits_its_time_limit(cost, cores):
    sweep = SweepSettings(cores=cores)
    size = shard_size(sweep, cost, planned=50_000)
    seconds = cost.start_seconds + cost.work(size, cores)
    assert (JOB_START_SECONDS + cost.load_seconds) / seconds < 0.06
    assert seconds < 60 * sweep.runtime / 2


def test_a_slow_model_gets_shards_that_fit_and_a_given_size_stands():
    assert shard_size(SweepSettings(runtime=30), Cost(600, 300), 1000) == 2
    assert shard_size(SweepSettings(shard_size=7), Cost(600, 300), 1000) == 7


@pytest.mark.parametrize(
    ("seconds", "gpus", "ending"),
    [
        (2700, 2, ": about 3.0 GPU hours."),
        (2700, 0, ": about 12 core hours."),
        (None, 1, ": at most 4.0 GPU hours. The gates will measure the true cost."),
    ],
)
def test_the_estimate_counts_every_gpu_or_core_of_a_job(seconds, gpus, ending):
    shards = {"only": [Episode(0, "s", number) for number in range(3)]}
    plans = [
        CheckpointPlan(checkpoint=name, shards=shards, seconds=seconds, jobs={"only": []})
        for name in "ab"
    ]
    said = describe_plan(plans, SweepSettings(gpus=gpus, cores=8))
    assert said.endswith(f"6 episodes to run, in 2 jobs{ending}")


def shard(outcomes, first=0):
    return pa.Table.from_pylist(
        [
            {
                "suite": "s",
                "sequence": first + number,
                "variant": "nominal",
                "outcome": outcome,
                "error": "boom" if outcome == "error" else None,
            }
            for number, outcome in enumerate(outcomes)
        ]
    )


def test_errors_trip_the_breaker_only_if_several_shards_hold_nothing_else():
    errors = shard(["error"] * 10)
    assert "boom" in judge_errors([errors, errors])
    assert judge_errors([errors]) is None
    assert judge_errors([errors, errors, shard(["failure"])]) is None

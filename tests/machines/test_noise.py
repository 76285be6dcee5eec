"""On robosuite, with frames and answers that differ a little each time, as a GPU's may."""

import json

import pyarrow.parquet as pq
import pytest
from campaigns import new_run, rows, run_campaign
from noise import gpu_noise
from zoo.examine import Examined
from zoo.faults import DEMO, FAULTS, campaign

from sweepgate.gates import verdicts
from sweepgate.gates.running import run_gates
from sweepgate.sweep import store

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def noisy():
    with gpu_noise():
        yield


def test_a_healthy_campaign_passes_and_keeps_its_fast_path(project):
    run = run_campaign(project, campaign(DEMO, benchmark={"sequences": 4}))
    assert Examined(verdicts.findings_so_far(run)).alarms == []
    [shard] = store.shard_files(run, "ours")
    assert json.loads(pq.read_schema(shard).metadata[store.ORIGIN_KEY.encode()])["fast"] is True
    assert [row["error"] for row in rows(run.results, "rollouts")] == [None] * 4


@pytest.mark.parametrize(
    ("name", "gate"),
    [
        ("stale-first-frame", "frames"),
        ("memory-survives-reset", "responses"),
        ("weights-ignored", "weights"),
    ],
)
def test_the_faults_that_only_a_comparison_shows_are_still_blocked(project, name, gate):
    run = new_run(project, FAULTS[name].make(project, True))
    examined = Examined(run_gates(run, [gate], "ours"))
    assert examined.blocked_by == [gate] and examined.names(FAULTS[name].cause), examined.alarms


@pytest.mark.parametrize("fault", ["fast_path_rounds", "fast_path_darkens"])
def test_noise_does_not_excuse_a_fast_path_that_differs(project, fault):
    [finding] = run_gates(new_run(project, campaign(DEMO, fault)), ["fast_path"], "ours")
    assert finding.clearance.fast is False

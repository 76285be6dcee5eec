"""`fast_path` and `fingerprint`, and the check that each shard makes of its node."""

import pytest
from campaigns import new_run, pass_gates, plan
from toy_campaigns import faulty, toy

from sweepgate.base.errors import SweepgateError
from sweepgate.gates.running import run_gates
from sweepgate.sweep import store
from sweepgate.sweep.shard import run_shard

CHECKPOINTS = {"a": {"policy": "scripted"}}


def campaign(fault="none"):
    return toy(CHECKPOINTS, benchmark=faulty(fault, "Filmed", sequences=1))


def first_origin(run):
    [(_, shard)] = store.read_shards(store.shard_files(run, "a"), actions=False)
    return store.origin_of(shard)


def test_a_healthy_installation_passes_with_frames(tmp_path):
    run = new_run(tmp_path, campaign())
    fast, fingerprint = run_gates(run, ["fast_path", "fingerprint"], "a")
    assert (fast.verdict, fast.clearance.fast) == ("pass", True)
    assert fingerprint.verdict == "pass"


def test_a_node_that_draws_black_is_blocked(tmp_path):
    run = new_run(tmp_path, campaign("black_frames"))
    [finding] = run_gates(run, ["fingerprint"], "a")
    assert finding.blocks and "one flat colour" in finding.message


def test_one_differing_bit_sends_the_sweep_down_the_stock_path(tmp_path):
    run = new_run(tmp_path, campaign("fast_path_rounds"))
    pass_gates(run)
    run_shard(run, *plan(run)[0])
    assert first_origin(run)["fast"] is False


def test_a_node_is_refused_by_name_but_a_harmless_difference_is_recorded(tmp_path, monkeypatch):
    run = new_run(tmp_path, campaign("node_dependent"))
    pass_gates(run)
    [shard] = plan(run)
    monkeypatch.setenv("SLURMD_NODENAME", "node7")
    monkeypatch.setenv("NODE_ERROR", "0.01")
    with pytest.raises(SweepgateError, match=r"node7 is refused.*reference trace is off"):
        run_shard(run, *shard)
    assert not store.shard_files(run, "a")
    monkeypatch.setenv("NODE_ERROR", "1e-9")
    run_shard(run, *shard)
    assert 0 < first_origin(run)["difference"]["state"] < 1e-6

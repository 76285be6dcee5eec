"""The real Snakemake workflow on this machine, as a user runs it."""

import shutil
import subprocess
import threading
import time

import msgpack
import pytest
import websockets.sync.server
from campaigns import BIN, lift, rows, snakemake
from support import ROOT

import sweepgate
from sweepgate.cli import main

pytestmark = pytest.mark.slow

SHORT_EXPORT = ROOT / "config" / "examples" / "short-export.yaml"


def test_the_short_export_is_blocked_before_any_sweep_job(tmp_path):
    blocked = snakemake(tmp_path, SHORT_EXPORT)
    assert blocked.returncode == 1
    lines = blocked.stdout.strip().splitlines()
    [at] = (
        n for n, line in enumerate(lines) if line.startswith("BLOCKED by export_horizon (Lift)")
    )
    seen, next_step = lines[at + 1 : at + 3]
    assert seen.endswith("0/4 as exported and 4/4 at full length")
    assert next_step.startswith("  Next: export whole episodes")
    closing = "The gate export_horizon blocks the campaign; the cause is above."
    assert lines[-1] in (next_step, closing)
    assert "Traceback" not in blocked.stdout
    assert "rule shard" not in blocked.stdout and "rule checkpoint_gates" not in blocked.stdout
    results = tmp_path / "results" / "short-export"
    gates = list(dict.fromkeys(row["gate"] for row in rows(results, "gates")))
    assert gates[:3] == ["export_horizon", "teacher_replay", "reset_fidelity"]
    assert not (results / "shards").exists() and not (results / "summary.parquet").exists()


def test_a_campaign_runs_once_and_then_only_what_is_added(tmp_path):
    shutil.copy(ROOT / "tests" / "cued_policy.py", tmp_path / "policy.py")
    checkpoints = {"mine": {"policy": "policy.py:load", "options": {"folder": "."}}}
    teacher = {"source": "scripted", "episodes": 1, "export": {"horizon": 8}}
    waived = {"waive": {"export_horizon": "an ablation"}}
    campaign = lift(checkpoints=checkpoints, teacher=teacher, gates=waived)
    first = snakemake(tmp_path, campaign)
    assert first.returncode == 0, first.stdout
    assert "Waived (an ablation): export_horizon" in first.stdout
    assert "success_rate" in first.stdout
    results = sweepgate.load(tmp_path / "results" / "test")
    assert set(results.rollouts.checkpoint) == {"mine"}  # nothing of the demo's leaks in
    assert results.manifest["waivers"][0]["reason"] == "an ablation"

    (tmp_path / "policy.py").touch()
    shutil.rmtree(tmp_path / ".snakemake")
    assert "Nothing to be done" in snakemake(tmp_path, campaign).stdout

    more = snakemake(tmp_path, {**campaign, "seeds": [0, 1]})
    assert more.returncode == 0
    assert "has 4 episodes to run, in 1 job" in more.stdout
    assert "rule fidelity_gates" not in more.stdout and "rule checkpoint_gates" not in more.stdout
    assert len(rows(tmp_path / "results" / "test", "rollouts")) == 8


def test_a_wrong_key_is_one_message_and_no_job(tmp_path):
    refused = snakemake(tmp_path, lift(sweep={"shardsize": 2}))
    assert refused.returncode == 1
    assert "did you mean 'shard_size'?" in refused.stdout and "Traceback" not in refused.stdout
    assert not (tmp_path / "results").exists()


@pytest.mark.thorough  # the tutorial runs the one that it writes by default
def test_the_campaign_that_init_writes_runs_as_it_is(tmp_path):
    assert main(["init", str(tmp_path), "--benchmark", "robosuite"]) == 0
    for flags in ["gates"], []:
        command = [BIN / "sweepgate", "run", "campaign.yaml", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert (tmp_path / "results/my-run/gates.parquet").exists()
        assert (tmp_path / "results/my-run/rollouts.parquet").exists() == (not flags)


def test_jobs_take_turns_on_a_server_that_is_already_running(tmp_path):
    connected, crowds = set(), []

    def serve(connection):
        connected.add(connection)
        crowds.append(len(connected))
        connection.send(msgpack.packb({}))
        try:
            for number, _ in enumerate(connection):
                time.sleep(0.2 * (number < 10))  # as long as a whole shard of the sweep asks
                connection.send(msgpack.packb({"actions": [[0.0] * 7] * 5}))
        finally:
            connected.remove(connection)

    with websockets.sync.server.serve(serve, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checkpoints = {"a": {"policy": f"openpi://127.0.0.1:{server.socket.getsockname()[1]}"}}
        benchmark = {"sequences": 2, "max_steps": 25}
        campaign = lift(benchmark=benchmark, checkpoints=checkpoints, sweep={"shard_size": 1})
        done = snakemake(tmp_path, campaign)
    assert done.returncode == 0, done.stdout
    assert len(crowds) >= 3 and max(crowds) == 1

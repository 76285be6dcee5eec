"""Diagnostics added to a finished campaign, through the real workflow."""

import pytest
from campaigns import lift, rows, run_campaign, snakemake

from sweepgate.base.manifest import read_manifest
from sweepgate.gates import FIDELITY_GATES
from sweepgate.report.verify import check_replays, check_tables


@pytest.mark.slow
def test_only_the_new_episodes_and_their_gate_run(tmp_path):
    campaign = lift(
        benchmark={"suites": ["Stack"], "sequences": 2, "cameras": ["agentview"]},
        checkpoints={"teacher": {"policy": "scripted"}},
    )
    results = run_campaign(tmp_path, campaign).results
    nominal, gates = rows(results, "rollouts"), rows(results, "gates")
    assert [g["verdict"] for g in gates if g["gate"] == "variants"] == ["skipped"]
    assert not (results / "diagnoses.parquet").exists()

    done = snakemake(tmp_path, campaign | {"diagnostics": ["stages", "lighting", "instruction"]})
    assert done.returncode == 0, done.stdout
    assert "8 episodes to run" in done.stdout
    rollouts, later = rows(results, "rollouts"), rows(results, "gates")
    # With their `seconds`, which would differ had they run again.
    assert rollouts[:2] == nominal
    before, after = ([g for g in each if g["gate"] != "variants"] for each in (gates, later))
    assert after == before
    assert list(dict.fromkeys(g["gate"] for g in later))[len(FIDELITY_GATES)] == "variants"
    assert [g["verdict"] for g in later if g["gate"] == "variants"] == ["pass", "pass"]

    assert {row["start_digest"] for row in rollouts} == {row["start_digest"] for row in nominal}
    summary = {(r["variant"], r["metric"]): r["value"] for r in rows(results, "summary")}
    assert summary["nominal", "stage:align"] == summary["lighting", "ausc"] == 1
    assert rows(results, "diagnoses") == []
    manifest = read_manifest(results)
    assert list(check_tables(results, manifest)) == []
    assert list(check_replays(results, manifest, 10, None)) == [None] * 10

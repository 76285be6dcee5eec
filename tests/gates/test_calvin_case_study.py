"""The fidelity gates on the real CALVIN simulator."""

import json

import pytest
from calvin_support import calvin_root, record_dataset
from campaigns import new_run, rows, run_campaign
from support import ROOT

from sweepgate.campaign.load import read_yaml
from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.running import run_gates

pytestmark = pytest.mark.slow


def calvin(**campaign):
    benchmark = {"name": "calvin", "root": str(calvin_root()), "cameras": []}
    return {"campaign": "test", **campaign, "benchmark": benchmark | campaign.get("benchmark", {})}


def only(findings, key):
    [finding] = [finding for finding in findings if key in finding.evidence]
    return finding


def test_the_example_gives_the_three_findings_of_the_case_study(tmp_path):
    run = new_run(tmp_path, calvin(**read_yaml(ROOT / "config/examples/calvin-case-study.yaml")))
    export, replay, reset = (run_gates(run, [gate]) for gate in FIDELITY_GATES[:3])

    assert len(export) == 4
    for finding in export:
        assert (finding.verdict, finding.kind) == ("fail", "defect")
        assert "0/4 as exported and 4/4 at full length" in finding.message
        assert all(episode["onset"] > 8 for episode in finding.evidence["episodes"])
    assert not any(finding.blocks for finding in replay + reset)

    starts = only(reset, "robot_states")
    assert starts.kind == "sensitivity"
    assert (starts.evidence["conditions"], starts.evidence["robot_states"]) == (64, 1)
    splits = [finding.evidence for finding in reset if "successes_official" in finding.evidence]
    assert sum(e["successes_official"] for e in splits) < sum(e["successes_exact"] for e in splits)
    chains = only(reset, "reached")
    assert chains.kind == "bound" and 1 <= min(chains.evidence["reached"].values()) < 3
    led = only(reset, "quirk")
    if led.evidence["present"]:  # as in the calvin_env that CALVIN pins
        assert led.verdict == "warn" and "185" in led.message


def test_data_in_the_official_layout_passes_though_it_replays_imperfectly(tmp_path):
    data = record_dataset(tmp_path / "training", episodes=2)
    teacher = {"source": str(data), "export": {"path": str(data)}}
    findings = run_gates(new_run(tmp_path, calvin(teacher=teacher)), FIDELITY_GATES)
    assert [finding.message for finding in findings if finding.blocks] == []
    replays = [f for f in findings if f.gate == "teacher_replay" and "successes" in f.evidence]
    assert sum(finding.evidence["n"] for finding in replays) == 8
    for finding in replays:
        imperfect = finding.evidence["successes"] < finding.evidence["n"]
        assert finding.kind == ("sensitivity" if imperfect else None)


def test_a_campaign_writes_chain_metrics_and_calvins_own_file(tmp_path):
    checkpoints = {"scripted": {"policy": "scripted"}}
    run = run_campaign(tmp_path, calvin(benchmark={"sequences": 3}, checkpoints=checkpoints))
    figures = {r["metric"]: r["value"] for r in rows(run.results, "summary") if r["task"] is None}
    official = json.loads((run.results / "results.json").read_text())["scripted"]
    assert figures["average_length"] == official["avg_seq_len"] >= 3
    assert [figures[f"chain_{k}"] for k in range(1, 6)] == list(official["chain_sr"].values())

"""Whole campaigns on a benchmark that has the small core and little else."""

import numpy as np
import pytest
from scipy import stats
from toy_campaigns import evaluate
from two_arms import STEP_LIMIT, Policy, TwoArms

from sweepgate.benchmarks.stand_in import origin_of
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.replay import replay
from sweepgate.rollout.runner import Runner


def gate(outcome, name):
    return outcome.results.gates.query("gate == @name")


def play(policy, **options):
    benchmark = TwoArms(BenchmarkSettings(name="two", options=options))
    with Runner(benchmark) as runner:
        resolution = resolve(None, benchmark.conventions, None)
        return runner.evaluate(policy, resolution, benchmark.sequences()[0])[0]


def test_it_gets_every_gate_that_can_apply_and_a_return_with_its_interval(arms):
    checkpoints = {"a": {}, "slow": {"options": {"speed": 0.3}}}
    outcome = evaluate(arms(checkpoints, "Taught", teacher={"source": "scripted"}), page=True)
    assert outcome.status == 0 and outcome.scores["a"] == 1
    assert set(outcome.results.gates.query("checkpoint != 'slow'")["verdict"]) == {
        "pass",
        "skipped",
    }
    assert "no `replay_bare`" in gate(outcome, "teacher_replay")["message"].iloc[-1]
    assert set(gate(outcome, "frames")["verdict"]) == {"pass"}

    rollouts, summary = outcome.results.rollouts, outcome.results.summary
    ours, slow = (rollouts.query(f"checkpoint == {name!r}")["return"] for name in checkpoints)
    [figure] = summary.query("metric == 'return' and checkpoint == 'a'").itertuples()
    assert (figure.low, figure.high) == pytest.approx(
        stats.ttest_1samp(ours, 0).confidence_interval()
    )
    [pair] = outcome.results.comparisons.query("metric == 'return'").itertuples()
    expected = stats.ttest_rel(ours.to_numpy(), slow.to_numpy()).confidence_interval()
    assert (pair.low, pair.high) == pytest.approx(expected)
    assert outcome.results.manifest["videos"]


def test_a_contract_mends_a_policy_in_other_units_and_order(arms):
    layout = ["left.gripper", "right.gripper", "left.joints", "right.joints"]
    parts = {name: {"scale": np.pi / 180} for name in layout[2:]}
    action = {"layout": layout, "parts": parts, "gripper": {"open": 0, "close": 1}}
    degrees = {"options": {"degrees": True}}
    outcome = evaluate(arms({"told": degrees | {"contract": {"action": action}}, "not": degrees}))
    assert outcome.scores == {"told": 1, "not": 0}


def test_an_inverted_gripper_of_a_joint_robot_is_found(arms):
    wrong = {"contract": {"action": {"gripper": {"open": 0, "close": 1}}}}
    outcome = evaluate(arms({"a": wrong}, "Taught", teacher={"source": "scripted"}))
    assert outcome.status == 1 and "gripper: {open: 1, close: 0}" in outcome.said


def test_doing_nothing_is_holding_still_though_zeros_would_reach_the_goal(arms):
    outcome = evaluate(arms(options={"goal_at_zero": True}))
    assert outcome.status == 0 and "solves none" in gate(outcome, "tasks")["message"].iloc[-1]


@pytest.mark.parametrize(
    ("options", "outcome", "whole"),
    [
        ({}, "success", False),
        ({"goes_on": True}, "success", True),
        ({"success_at": "last"}, "failure", True),
    ],
)
def test_success_counts_at_its_first_step_or_at_the_last(options, outcome, whole):
    rollout = play(Policy(leaves=10), **options)
    assert (rollout.outcome, rollout.steps == STEP_LIMIT) == (outcome, whole)
    assert play(Policy(), **options).outcome == "success"


def test_the_simulator_can_end_an_episode():
    rollout = play(Policy(), ends=2)
    assert (rollout.outcome, rollout.steps) == ("failure", 2)
    assert rollout.reward > play(Policy(), ends=3).reward


def test_the_start_and_the_actions_stand_in_for_a_snapshot():
    benchmark = TwoArms(BenchmarkSettings(name="two"))
    first, other = benchmark.sequences()[:2]
    with Runner(benchmark) as runner:
        runner.go_to(first)
        actions = runner.probe(8).astype(np.float32)
        replay(runner, None, first.subtasks[0], actions[:4])
        np.savez("start.npz", allow_pickle=False, **runner.simulator.snapshot())
        whole = replay(runner, None, first.subtasks[0], actions[4:]).states
        runner.go_to(other)
        snapshot = dict(np.load("start.npz"))
        assert np.array_equal(
            replay(runner, snapshot, first.subtasks[0], actions[4:]).states, whole
        )
    sequence, taken = origin_of(snapshot)
    assert sequence == first and np.array(taken).tobytes() == actions[:4].tobytes()


@pytest.mark.parametrize(
    ("kind", "finder"), [("Taught", "reset_fidelity"), ("TwoArms", "repeatability")]
)
def test_a_leak_that_takes_contact_is_found_and_no_trace_depends_on_the_shards(arms, kind, finder):
    traces = []
    for size in 6, 1:
        campaign = arms(kind=kind, options={"wears": True}, sweep={"shard_size": size})
        outcome = evaluate(campaign | {"campaign": f"by-{size}"})
        assert outcome.status == 0 and f"Warning from {finder}" in outcome.said
        assert "each episode gets one" in outcome.said
        traces.append(list(outcome.of(f"by-{size}").rollouts["trace_digest"]))
    assert traces[0] == traces[1]

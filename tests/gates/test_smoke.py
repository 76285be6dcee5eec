"""The smoke gate: its test by simulation, and the gate itself."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from campaigns import lift, new_run
from toy_campaigns import toy

from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.gates import smoke
from sweepgate.gates._smoke.sequential import COLLAPSE, FALSE_ALARM, MISS, TOLERANCE, Trial, decide
from sweepgate.gates.context import Context
from sweepgate.gates.spread import spread
from sweepgate.rollout.record import Rollout

RUNS = 2000


def decisions(claimed, true, seed=0):
    """`claimed` and `true` hold a rate for each trial."""
    draws = np.random.default_rng(seed).random((RUNS, len(true))) < true
    return Counter(decide(list(map(Trial, claimed, row))) for row in draws.tolist())


@pytest.mark.parametrize("claim", [1.0, 0.9, 0.6, 0.3])
def test_the_stated_error_rates_hold(claim):
    claimed = np.full(smoke.MAX_EPISODES, claim)
    assert decisions(claimed, TOLERANCE * claimed)["rejected"] <= 1.3 * FALSE_ALARM * RUNS
    assert decisions(claimed, TOLERANCE * COLLAPSE * claimed)["accepted"] <= MISS * RUNS
    assert decisions(claimed, 0 * claimed)["rejected"] == RUNS


def test_hard_tasks_raise_no_alarm_under_their_own_rates():
    rates = np.resize([0.1, 0.1, 0.1, 0.95], smoke.MAX_EPISODES)
    assert decisions(rates, rates)["rejected"] <= FALSE_ALARM * RUNS


def test_hard_tasks_that_come_first_raise_no_alarm_under_an_overall_rate():
    rejected = 0
    for run in range(300):
        tasks = [f"task {number} of {run}" for number in range(10)]
        listed = [Sequence("s", 0, (Subtask(task, ""),), None) for task in tasks for _ in range(5)]
        order = [sequence.subtasks[0].task for sequence in spread(listed)]
        assert set(order[:10]) == set(tasks)
        rejected += decide([Trial(0.8, task not in tasks[:2]) for task in order]) == "rejected"
    assert rejected <= FALSE_ALARM * 300


def played(outcomes, starts=None, subtasks=1):
    task = Subtask("t", "")
    return [
        (Sequence("s", n, (task,) * subtasks, None), [Rollout(task, outcome, start_digest=start)])
        for n, (outcome, start) in enumerate(zip(outcomes, starts or "abcdefgh", strict=False))
    ]


def test_verdicts():
    claim = smoke.Claim("the claim", {("s", "t"): 1.0})
    assert smoke.judge(played(["failure"] * 2), claim).verdict == "warn"
    assert smoke.judge(played(["failure"] * 3), claim).verdict == "fail"
    assert smoke.judge(played(["failure"] * 8, starts="a" * 8), claim).verdict == "warn"
    assert smoke.judge(played(["failure"] * 8), None).verdict == "warn"
    assert smoke.judge(played(["success"] * 3), claim).verdict == "pass"
    assert "first subtask" in smoke.judge(played(["success"] * 3, subtasks=5), claim).message


def test_the_cost_leaves_out_the_warm_up():
    episodes = [[Rollout(Subtask("t", ""), "success", 10, seconds=s)] for s in (30, 1, 1)]
    assert smoke.episode_seconds(episodes) == pytest.approx(1)


def check(folder, checkpoint, on=toy, **benchmark):
    campaign = on(benchmark={"sequences": 20, **benchmark}, checkpoints={"a": checkpoint})
    with closing(Context(new_run(folder, campaign), "a")) as context:
        [finding] = smoke.check(context)
        return finding, context


def demo(weights, **keys):
    files = "package://sweepgate/demo"
    return {"policy": f"{files}/policy.py:load", "weights": f"{files}/weights/{weights}", **keys}


@pytest.mark.slow
def test_a_healthy_checkpoint_passes_in_three_episodes_and_leaves_its_evidence(tmp_path):
    checkpoint = demo("step-6000.npz", expect=0.9)
    finding, context = check(tmp_path, checkpoint, lift, cameras=["agentview"], max_steps=40)
    assert (finding.verdict, context.runner.rollouts) == ("pass", 3)
    assert finding.clearance.cost.episode_seconds > 0
    assert 0.2 < finding.clearance.floors["Lift"] < 0.9
    [video] = finding.clearance.videos
    assert (context.run.results / video["path"]).stat().st_size


@pytest.mark.parametrize(
    ("claim", "verdict"), [({}, "warn"), ({"expect": 0.9}, "fail"), ({"anchor": "a.csv"}, "fail")]
)
def test_zeros_block_only_against_a_claim(tmp_path, monkeypatch, claim, verdict):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("task,successes,episodes\nreach,49,50\n")
    finding, context = check(tmp_path, {"policy": "scripted", **claim}, max_steps=1)
    assert finding.verdict == verdict and context.runner.rollouts <= 4
    assert finding.clearance.videos == []
    assert (finding.clearance.floors["reach"] > 0) == bool(claim)


def test_an_error_blocks_with_its_cause_and_the_log(tmp_path):
    finding, context = check(tmp_path, demo("step-6000.npz"))
    assert finding.blocks and context.runner.rollouts == 1
    assert "serve the agentview camera" in finding.message
    assert str(context.run.logs) in finding.message


def test_a_key_that_the_contract_hides_is_explained(tmp_path):
    checkpoint = {"contract": {"state": {"hand": ["eef_position"]}}}
    (tmp_path / "reads.py").write_text(
        "class load:\n    def __init__(self, weights): ...\n    def reset(self, seed): ...\n"
        "    def act(self, observation): return observation['cube_pos']"
    )
    finding, _ = check(tmp_path, checkpoint | {"policy": f"{tmp_path}/reads.py:load"})
    assert finding.blocks and "serves only hand and the instruction" in finding.message


def test_less_than_half_of_the_claim_is_rejected_and_not_left_open():
    assert decide([Trial(0.8, n % 3 == 0) for n in range(20)]) == "rejected"
    assert decide([Trial(0.25, False)] * smoke.MAX_EPISODES) == "rejected"

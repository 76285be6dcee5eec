"""The anchor gate: its statistics by simulation, and the gate on the real simulator."""

from collections import Counter
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from anchor_support import anchor_of, blocked, simulate
from campaigns import lift, new_run
from scipy.stats import fisher_exact
from toy_campaigns import toy

from sweepgate.base import tables
from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.gates import anchor, smoke
from sweepgate.gates._anchor.counts import after_sweep, before_sweep, budget
from sweepgate.gates._anchor.shortfall import FALSE_ALARM, MAX_ATTEMPTS, POWER, p_lower
from sweepgate.gates._anchor.tasks import Count
from sweepgate.gates._anchor.verdict import judge, judge_together
from sweepgate.gates.context import Context
from sweepgate.gates.gate import Swept
from sweepgate.gates.running import findings_of
from sweepgate.rollout.record import Rollout

RUNS = 200
GOOD = anchor_of([49] * 10)


@pytest.mark.parametrize("table", [(12, 20, 49, 50), (0, 5, 3, 10), (7, 7, 0, 4)])
def test_one_task_is_fishers_exact_test(table):
    a, n, b, m = table
    expected = fisher_exact([[a, n - a], [b, m - b]], alternative="less").pvalue
    assert p_lower([(Count(a, n), Count(b, m))]) == pytest.approx(expected)


@pytest.mark.parametrize("rates", [[0.7], np.linspace(0.5, 0.98, 10)])
def test_equal_rates_are_seldom_blocked(rates):
    random = np.random.default_rng(0)
    runs = [simulate(random, rates, anchor_of(random.binomial(50, rates))) for _ in range(RUNS)]
    assert sum(bool(blocked(findings)) for findings, _ in runs) <= FALSE_ALARM * RUNS


def test_one_collapsed_task_among_ten_is_named_and_gets_the_episodes():
    random, rates = np.random.default_rng(0), [0.58] + [0.98] * 9
    runs = [simulate(random, rates, GOOD, starts=20) for _ in range(RUNS)]
    assert sum(blocked(findings) == ["t0"] for findings, _ in runs) >= 0.75 * RUNS
    spent = Counter(task for _, played in runs for task in played)
    assert spent["t0"] > 2 * spent["t1"]


def test_the_stated_gap_is_detected_as_often_as_stated():
    random = np.random.default_rng(0)
    [finding], _ = simulate(random, [1], anchor_of([45]))
    rate = 0.9 - finding.evidence["detectable_gap"]
    found = np.mean(
        [bool(blocked(simulate(random, [rate], anchor_of([45]))[0])) for _ in range(999)]
    )
    assert finding.verdict == "pass" and found == pytest.approx(POWER + 0.01, abs=0.04)


@pytest.mark.parametrize(
    ("theirs", "starts", "verdict"),
    [(GOOD, 20, "pass"), (GOOD, 8, "warn"), (anchor_of([3] * 10, 3), 50, "warn")],
)
def test_a_perfect_score_passes_only_with_enough_power(theirs, starts, verdict):
    [finding], _ = simulate(np.random.default_rng(0), [1] * 10, theirs, starts)
    assert (finding.verdict, "underpowered" in finding.message) == (verdict, verdict == "warn")


def test_a_higher_score_warns_and_a_hopeless_anchor_gets_few_episodes():
    random = np.random.default_rng(0)
    [finding], _ = simulate(random, [1], anchor_of([10]))
    assert finding.verdict == "warn" and "higher" in finding.message
    [finding], played = simulate(random, [0], anchor_of([2]))
    assert finding.verdict == "warn" and len(played) == 5


def test_chains_count_each_attempt_and_an_error_is_no_failure():
    tasks = tuple(Subtask(f"t{n}", "") for n in range(3))
    sequences = [Sequence("s", n, tasks, None) for n in range(500)]
    played = []

    def play(sequence):
        played.append(sequence)
        if sequence.index == 1:
            return [Rollout(tasks[0], "error", error="boom")]
        outcomes = zip(tasks, ("success", "failure"), strict=False)
        return [Rollout(*each, start_digest=str(sequence.index)) for each in outcomes]

    theirs = anchor_of([49] * 3)
    compared, errors = before_sweep(sequences, theirs, play)
    assert errors == ["boom"] and compared["s", "t0"].ours == (5, 5)
    assert len(played) <= budget(sequences, 3) == MAX_ATTEMPTS
    findings = judge(compared, theirs)
    assert blocked(findings) == ["t1"] and "t2 could not be compared" in findings[-1].message


def sweep(outcomes, seeds=(0,), variant="nominal", suite="s"):
    rows = [
        {
            "seed": seed,
            "suite": suite,
            "sequence": n,
            "variant": variant,
            "task": task,
            "outcome": o,
        }
        for task, own in outcomes.items()
        for seed in seeds
        for n, o in enumerate(own)
    ]
    return pa.Table.from_pylist(rows, tables.ROLLOUTS)


def test_in_a_sweep_seeds_errors_and_variants_add_no_evidence():
    nominal = sweep({"t0": ["success"] * 3 + ["failure"] + ["error"] * 30}, seeds=range(20))
    rollouts = pa.concat_tables([nominal, sweep({"t0": ["failure"] * 50}, variant="dark")])
    [compared] = after_sweep(rollouts, anchor_of([49])).values()
    assert (compared.ours, compared.state) == ((3, 4), "alike")


@pytest.mark.parametrize(("successes", "blocks"), [(900, False), (860, True)])
def test_a_significant_shortfall_blocks_only_over_ten_points(successes, blocks):
    rollouts = sweep({"t0": ["success"] * successes + ["failure"] * (1000 - successes)})
    theirs = anchor_of([980], 1000)
    assert bool(blocked(judge(after_sweep(rollouts, theirs), theirs))) == blocks


def test_a_shortfall_spread_over_all_tasks_blocks_the_sweep():
    rollouts = sweep({f"t{n}": ["success"] * 42 + ["failure"] * 8 for n in range(10)})
    compared = after_sweep(rollouts, GOOD)
    assert not blocked(judge(compared, GOOD)) and blocked(judge_together(compared)) == [None]
    assert not judge_together(after_sweep(rollouts, anchor_of([44] * 10)))


def open_context(folder, sheet, on=toy, **benchmark):
    (folder / "anchor.csv").write_text(f"task,successes,episodes\n{sheet}")
    checkpoint = {"policy": "scripted", "anchor_machine": "same"}
    checkpoint |= {"anchor": str(folder / "anchor.csv")} if sheet else {}
    campaign = on(benchmark={"sequences": 20, **benchmark}, checkpoints={"a": checkpoint})
    return closing(Context(new_run(folder, campaign), "a"))


def test_the_teacher_passes_on_episodes_that_smoke_shares(tmp_path):
    with open_context(tmp_path, "reach the goal,49,50") as context:
        [finding] = anchor.check(context)
        assert (finding.verdict, context.runner.rollouts) == ("pass", 5)
        sequences = smoke.spread(context.benchmark.sequences())
        assert len(smoke.measure(context, sequences, smoke.claim_of(context, sequences))) == 3
        assert context.runner.rollouts == 5
        [later] = anchor.review(
            context, Swept(sweep({"reach": ["failure"] * 20}, suite="reach"), list)
        )
    assert finding.evidence["anchor_machine"] == "same" and "anchor.csv" in finding.message
    assert later.blocks and later.evidence["stage"] == "sweep"


@pytest.mark.slow
def test_a_step_limit_that_sinks_one_task_is_blocked_by_name(tmp_path):
    settings = {"suites": ["Lift", "Stack"], "max_steps": 50}
    with open_context(tmp_path, "Lift,49,50\nStack,47,50", lift, **settings) as context:
        verdicts = {finding.task: finding.verdict for finding in anchor.check(context)}
    assert verdicts == {"Stack": "fail", "Lift": "pass"}


def test_without_an_anchor_it_is_skipped(tmp_path):
    with open_context(tmp_path, "") as context:
        assert [finding.verdict for finding in findings_of(anchor.GATE, context)] == ["skipped"]
        assert not list(anchor.review(context, Swept(sweep({}), list)))

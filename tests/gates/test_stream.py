"""What sets failures apart, in a few rollouts and over a sweep."""

import numpy as np
import pytest
from toy import Toy
from toy_campaigns import evaluate, toy, write_policy

from sweepgate.benchmarks.base import Subtask
from sweepgate.contracts.native import Chunk
from sweepgate.gates._actions import stream
from sweepgate.rollout.record import Rollout

SPACE = Toy.conventions.actions
SIGNS = {
    "exact zeros": lambda chunks: [*chunks[:1], 0 * chunks[1], *chunks[2:]],
    "repeated to the bit": lambda chunks: [np.tile(chunk[0], (4, 1)) for chunk in chunks],
    "simulator's bounds": lambda chunks: [np.sign(chunk) for chunk in chunks],
    "jumps from one chunk": lambda chunks: [
        np.add(c, [(-1) ** n / 2, 0, 0, 0]) for n, c in enumerate(chunks)
    ],
}


def rollouts(count, outcome, queries, change=list):
    random, found = np.random.default_rng(queries), []
    for _ in range(count):
        motion = random.normal(0, 0.03, (4 * queries, 3)).cumsum(axis=0)
        chunks = change(np.split(np.column_stack([motion, np.ones(len(motion))]), queries))
        found.append(Rollout(Subtask("a", "a"), outcome, len(motion), tuple(map(Chunk, chunks))))
    return found


@pytest.mark.parametrize("sign", SIGNS)
def test_a_sign_of_the_failures_alone_is_told(sign):
    played = rollouts(40, "success", 5) + rollouts(10, "failure", 9, SIGNS[sign])
    [finding] = stream.judge(played, SPACE)
    assert sign in finding.message and "policy or its server" in finding.message


@pytest.mark.parametrize(
    "change", [list, SIGNS["jumps from one chunk"], SIGNS["repeated to the bit"]]
)
def test_what_successes_show_too_is_not(change):
    played = rollouts(40, "success", 5, change) + rollouts(10, "failure", 9, change)
    assert not list(stream.judge(played, SPACE))


def test_what_a_failure_shows_only_by_being_longer_is_not():
    def stuck(chunks):
        return chunks[:6] + SIGNS["repeated to the bit"](chunks[6:])

    assert not list(
        stream.judge(rollouts(40, "success", 5) + rollouts(10, "failure", 9, stuck), SPACE)
    )


def test_a_coarse_rounding_is_told_where_rollouts_fail():
    def rounded(chunks):
        return [np.round(4 * chunk) / 4 + 0.01 for chunk in chunks]

    won = rollouts(6, "success", 5, rounded)
    [finding] = stream.judge(won + rollouts(2, "failure", 9, rounded), SPACE)
    assert "distinct values" in finding.message and not list(stream.judge(won, SPACE))


@pytest.mark.parametrize(("queries", "told"), [(19, True), (12, False)])
def test_successes_that_crowd_against_the_limit(queries, told):
    played = (
        rollouts(20, "success", 9) + rollouts(8, "success", queries) + rollouts(8, "failure", 20)
    )
    assert bool(list(stream.judge_time_outs(played))) == told


HABITS = """
class Policy(Rated):
    def reset(self, seed): self.answers = []
    def act(self, seen):
        self.answers.append(super().act(seen))
        return {}
def load(weights): return Policy(1)
"""


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("self.answers[-1] * (seen['lot'][0] < 0.9)", "exact zeros"),
        ("self.answers[0]", "the first one again"),
        ("self.answers[-3:][0]", "the observation of 2 queries before"),
        ("self.answers[(len(self.answers) - 1) // 2 * 2]", None),  # it plans two steps at once
        ("0.8 * self.answers[-1] + 0.2 * self.answers[-2:][0]", None),
    ],
)
def test_before_the_sweep(project, answer, words):
    write_policy(HABITS.format(answer))
    gates = evaluate(toy(gates={"waive": {"contract": "no"}})).results.gates
    said = list(gates.query("gate == 'actions' and verdict == 'warn'")["message"])
    assert words in said[0] and "in the sweep" not in said[0] if words else not said


@pytest.mark.parametrize("teacher", [None, {"source": "scripted"}])
def test_an_edit_that_only_keeps_a_key_from_mattering_is_no_convention(project, teacher):
    write_policy("def load(weights): return Rated(0.1)")
    assert evaluate(toy(teacher=teacher)).scores == {"a": 0.1}


def test_over_the_sweep_a_loss_of_a_fifth_shows(project):
    write_policy(HABITS.format("self.answers[-1] if seen['lot'][0] < 0.8 else np.full(4, 0.3)"))
    outcome = evaluate(toy(benchmark={"sequences": 50}))
    assert outcome.scores == {"a": 0.8} and outcome.status == 0
    assert "in the sweep, 10 of 10 failures show one action repeated" in outcome.said

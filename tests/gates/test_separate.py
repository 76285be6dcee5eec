"""What is declared different acts differently, and what is separate stays so."""

from pathlib import Path

import pytest
import toy_server
from campaigns import new_run, pass_gates
from toy_campaigns import evaluate, toy, write, write_policy

from sweepgate.gates import verdicts

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize("noise", [0, 0.02])
def test_two_checkpoints_behind_one_server_are_blocked(noise):
    write({"a.pt": 1, "b.pt": 2})
    with (
        toy_server.running(lambda: 1, noise=noise) as one,
        toy_server.running(lambda: 0.8) as other,
    ):
        first = {"a": {"policy": one, "weights": "a.pt"}}
        shared = evaluate(toy(first | {"b": {"policy": one, "weights": "b.pt"}}))
        assert (shared.status, shared.jobs) == (
            1,
            [],
        ) and "name one running server" in shared.said
        apart = evaluate(toy(first | {"b": {"policy": other, "weights": "b.pt"}}))
        assert (apart.status, apart.scores) == (0, {"a": 1, "b": 0.8})


SEEDED = """
class Policy(Rated):
    def reset(self, seed): self.random = np.random.default_rng(seed)
    def act(self, seen): return super().act(seen) + self.random.normal(0, {}, 4)
def load(weights): return Policy(1)
"""


@pytest.mark.parametrize(
    ("noise", "seeds", "told"), [(0, 3, True), (0, 1, False), (0.01, 3, False)]
)
def test_seeds_that_change_nothing_are_told_before_they_are_paid_for(noise, seeds, told):
    write_policy(SEEDED.format(noise))
    run = new_run(Path(), toy(seeds=list(range(seeds))))
    pass_gates(run)
    messages = [finding.message for finding in verdicts.findings_so_far(run)]
    assert any("3 seeds cost 3 times as much" in message for message in messages) == told


BATCHED = """
class Policy(Rated):
    def act(self, seen): return super().act(seen) * (1 if "reach" in seen["instruction"] else 0.9)
    def act_batch(self, all): return [self.act({{**each, **{}}}) for each in all]
def load(weights): return Policy(1)
"""


@pytest.mark.parametrize(
    ("shared", "words"),
    [("{}", None), ("{'instruction': all[-1]['instruction']}", "when the instruction of another")],
)
def test_a_batch_keeps_its_members_apart(shared, words):
    write_policy(BATCHED.format(shared))
    outcome = evaluate(toy(benchmark={"suites": ["reach", "touch"]}, sweep={"cores": 2}))
    assert (outcome.status, words in outcome.said) == (1, True) if words else not outcome.status

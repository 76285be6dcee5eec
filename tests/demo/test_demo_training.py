from itertools import islice

import numpy as np
import pytest

from sweepgate.benchmarks.robosuite import Robosuite
from sweepgate.campaign.model import MAX_SEQUENCES, BenchmarkSettings
from sweepgate.demo import policy, train
from sweepgate.demo.examples import collect, training_starts
from sweepgate.demo.network import HUBER

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def examples():
    return collect(8, seed=0)


def policy_loss(weights, examples):
    """The training loss, computed by the policy that is deployed."""
    pairs = zip(examples.images, examples.states, strict=True)
    chunks = policy.BatchingPolicy(weights).act_batch({"image": i, "state": s} for i, s in pairs)
    error = np.abs(chunks - examples.chunks)
    return np.where(error < HUBER, error**2 / 2, HUBER * (error - HUBER / 2)).mean()


def test_a_few_steps_lower_the_deployed_policys_loss(examples):
    stages = [network.weights() for _, network in train.train(examples, 60, seed=0)]
    assert policy_loss(stages[-1], examples) < policy_loss(stages[0], examples) / 3


def test_gradients_match_finite_differences(examples):
    *_, (_, network) = train.train(examples, 5, seed=0)
    moments = np.array([policy.colour_moments(image) for image in examples.images])
    batch = moments, examples.states, examples.chunks
    loss, gradients = network.loss(*batch)
    for name, value in network.parameters.items():
        nudge = 1e-8 * np.random.default_rng(0).normal(size=value.shape)
        network.parameters[name] = value + nudge
        change = network.loss(*batch)[0] - loss
        network.parameters[name] = value
        assert change == pytest.approx((gradients[name] * nudge).sum(), rel=1e-3, abs=0), name


def test_the_command_repeats_its_stages_from_a_seed(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "STAGES", (2, 5))
    train.main(["--out", str(tmp_path / "first"), "--frames", "8"])
    train.save_stages(examples, tmp_path / "again", seed=0)
    first, again = (
        [(tmp_path / run / f"step-{step}.npz").read_bytes() for step in (2, 5)]
        for run in ("first", "again")
    )
    assert first == again
    assert first[0] != first[1]


def test_no_training_start_is_an_official_one():
    benchmark = Robosuite(BenchmarkSettings(name="robosuite", sequences=MAX_SEQUENCES))
    official = {sequence.condition["seed"] for sequence in benchmark.sequences()}
    starts = islice(training_starts(benchmark), train.FRAMES)  # an episode has a frame or more
    assert not official & {start.condition["seed"] for start in starts}

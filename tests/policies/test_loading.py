"""What holds for a `load` function, in this process and in another interpreter alike."""

from types import SimpleNamespace

import numpy as np
import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import instance_limit, policy_digest


@pytest.fixture(params=["in process", "interpreter"])
def python(request, other_python):
    return other_python if request.param == "interpreter" else None


def test_load_gets_a_path_and_the_options_and_is_closed(opened, toys, python, tmp_path):
    weights = tmp_path / "my weights.pt"
    weights.touch()
    options = {"farewell": "bye", "nested": {"a": [1, 2.5, None]}}
    with opened(policy=f"{toys}:Probe", python=python, weights=str(weights), options=options) as p:
        assert p.act({"do": "arguments"}) == ("PosixPath", str(weights), options)
        assert not hasattr(p, "act_batch")
    assert weights.read_text() == "bye"


def test_global_generators_follow_the_seed_in_every_host(opened, toys, other_python):
    def draws(python):
        with opened(policy=f"{toys}:Probe", python=python) as policy:  # it has no `reset`
            return [policy.reset(seed) or policy.act({"do": "draw"}) for seed in (7, 8, 7)]

    first, other, again = here = draws(None)
    assert first == again and first[1] != other[1] and first[2] != other[2]
    assert draws(other_python) == here


def test_act_batch_is_offered_if_the_policy_has_it(opened, toys, python):
    with opened(policy=f"{toys}:Batching", python=python) as policy:
        policy.reset(0)
        assert policy.act_batch([{"x": np.zeros(2)}, {"x": np.ones(2)}]).tolist() == [
            [0, 0],
            [1, 1],
        ]


def test_a_benchmark_can_adopt_a_model_of_its_own_style(opened, toys, python, plain_benchmark):
    def adopt(model):
        assert hasattr(model, "step") and not hasattr(model, "act")
        return SimpleNamespace(
            reset=lambda seed: model.reset(), act=lambda o: model.step(o, goal=o["instruction"])
        )

    plain_benchmark.adopt = adopt
    with opened(policy=f"{toys}:Stepping", python=python) as policy:
        policy.reset(0)
        observation = {"robot_obs": np.array([0.5]), "instruction": "go"}
        assert [policy.act(observation)[0] for _ in range(2)] == [3.5, 4.5]


@pytest.mark.parametrize("name", ["Stepping", "forgetful"])
def test_what_cannot_act_is_refused(opened, toys, python, name):
    with (
        pytest.raises(SweepgateError, match=rf"{name} returned .*`act\(observation\)`"),
        opened(policy=f"{toys}:{name}", python=python),
    ):
        pass


def test_the_digest_is_the_loaders_and_loads_nothing(
    plain_benchmark, python, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    checkpoint = Checkpoint(policy="my_model:load", python=python)
    digests = []
    for width in (1, 2, 1):
        (tmp_path / "my_model.py").write_text(f"WIDTH = {width}\nraise SystemExit('imported')\n")
        digests.append(policy_digest(checkpoint, plain_benchmark, "checkpoints.a"))
    assert digests[0] == digests[2] != digests[1]
    assert instance_limit(checkpoint) is None


def test_scripted_is_the_teacher_and_its_source_is_digested(
    opened, plain_benchmark, tmp_path, monkeypatch
):
    checkpoint = Checkpoint(policy="scripted")
    with pytest.raises(SweepgateError, match=r"checkpoints\.a\.policy: plain has no scripted"):
        policy_digest(checkpoint, plain_benchmark, "checkpoints.a")

    source = tmp_path / "my_teacher.py"
    source.write_text("class Teacher:\n    def act(self, observation):\n        return 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    plain_benchmark.teacher = __import__("my_teacher").Teacher
    plain_benchmark.teacher_digest = lambda: Benchmark.teacher_digest(plain_benchmark)
    with opened(policy="scripted") as policy:
        policy.reset(0)
        assert policy.act({}) == 42
    before = policy_digest(checkpoint, plain_benchmark, "a")
    source.write_text(source.read_text().replace("42", "43"))
    assert policy_digest(checkpoint, plain_benchmark, "a") != before

"""What a policy is shown, on the real simulator."""

import numpy as np
import pytest
import toy

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import Chunk
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.served import served

DOWN = np.array([0, 0, -1, 0, 0, 0, -1.0])


@pytest.fixture(scope="module")
def play():
    benchmark = load_benchmark(BenchmarkSettings(name="robosuite", max_steps=6))
    resolution = resolve(None, benchmark.conventions, None)

    def play(act):
        policy = type("Policy", (), {"reset": lambda *_: None, "act": staticmethod(act)})()
        [rollout] = runner.evaluate(policy, resolution, benchmark.sequences()[0])
        assert rollout.error is None
        return rollout

    with Runner(benchmark) as runner:
        yield play


def test_a_frame_that_is_kept_and_read_later_shows_its_own_step(play):
    at_once, kept = [], []
    play(lambda seen: at_once.append(seen["agentview_image"]) or np.tile(DOWN, (3, 1)))
    play(lambda seen: kept.append(seen) or np.tile(DOWN, (3, 1)))
    assert not np.array_equal(*at_once)
    np.testing.assert_array_equal([seen["agentview_image"] for seen in kept], at_once)


def test_a_chunk_is_executed_whole_up_to_the_step_limit(play):
    chunked, single = play(lambda _: np.tile(DOWN, (4, 1))), play(lambda _: DOWN)
    assert [len(chunk.actions) for chunk in chunked.chunks] == [4, 2]
    assert chunked.trace_digest == single.trace_digest


@pytest.mark.parametrize(
    "read",
    [dict, lambda d: {**d}, lambda d: dict(d.items()), LazyDict.copy, lambda d: {"a": d.pop("a")}],
)
def test_a_lazy_value_is_computed_once_by_any_way_of_reading_it(read):
    calls = []
    lazy = LazyDict(a=Later(lambda: calls.append(1) or 7))
    assert "a" in lazy and not calls
    assert read(lazy) == {"a": 7} and calls == [1]


def test_a_history_draws_only_the_steps_before_each_query(monkeypatch):
    drawn, draw, seen = [], toy.Point.draw, []
    monkeypatch.setattr(toy.Point, "draw", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    benchmark = toy.Filmed(BenchmarkSettings(name="toy"))
    contract = Contract(images={"top": {"camera": "top", "history": 2}})

    class Policy:
        def reset(self, seed): ...

        def act(self, observation):
            seen.append(observation["top"])
            return np.tile([1.0, 0, 0, -1], (4, 1))

    start, resolution = benchmark.sequences()[0], resolve(contract, benchmark.conventions, None)
    with Runner(benchmark) as runner:
        runner.evaluate(Policy(), resolution, start)
        assert len(drawn) == 6  # of 12 steps: 0, 3, 4, 7, 8 and 11
        every = served(runner, resolution, start, Chunk(np.tile([1.0, 0, 0, -1], (12, 1))))
    assert np.array_equal(seen, [every[step]["top"] for step in (0, 4, 8)])

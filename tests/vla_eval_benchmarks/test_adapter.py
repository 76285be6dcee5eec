"""The adapter for vla-eval's benchmarks, on one of numpy."""

import asyncio
import runpy
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from campaigns import rows, run_campaign
from vla_eval.runners.sync_runner import SyncEpisodeRunner

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Body
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View
from sweepgate.gates.tasks import judge_scene

FILE = Path(__file__).with_name("reach.py")
REACH = SimpleNamespace(**runpy.run_path(str(FILE)))
SETTINGS = {"name": "vla-eval", "sequences": 5, "options": {"benchmark": f"{FILE}:Reach"}}


async def theirs(task, kind):
    policy, benchmark = REACH.Policy(), getattr(REACH, kind)()

    async def reset(_):
        policy.reset(0)

    async def act(observation):
        return {"actions": policy.act(observation)}

    connection, played = SimpleNamespace(start_episode=reset, end_episode=reset, act=act), []
    for _ in range(5):
        result = await SyncEpisodeRunner().run_episode(benchmark, {"name": task}, connection)
        played.append((result["metrics"]["success"], result["steps"], benchmark.words))
    return played


@pytest.mark.parametrize("kind", ["Reach", "Global"])
def test_a_campaign_has_vla_evals_outcomes_and_instructions(project, kind):
    settings = SETTINGS | {"options": {"benchmark": f"{FILE}:{kind}"}}
    checkpoints = {"a": {"policy": f"{FILE}:load"}}
    campaign = {"campaign": "c", "benchmark": settings, "checkpoints": checkpoints}
    rollouts = rows(run_campaign(project, campaign).results, "rollouts")
    rollouts.sort(key=lambda row: (row["task"], row["sequence"]))
    ours = [(row["outcome"] == "success", row["steps"], row["instruction"]) for row in rollouts]
    assert ours == [*asyncio.run(theirs("left", kind)), *asyncio.run(theirs("right", kind))]
    assert {success for success, *_ in ours} == {True, False}


def test_a_shard_that_begins_later_has_vla_evals_start():
    own = REACH.Stepped()
    for _ in range(3):
        own.reset({"name": "left"})
        start = own.hand.copy()
        own.step({"actions": np.ones(7)})
    settings = SETTINGS | {"options": {"benchmark": f"{FILE}:Stepped"}}
    benchmark = load_benchmark(BenchmarkSettings(**settings))
    with closing(benchmark.simulator(View())) as simulator:
        simulator.reset([s for s in benchmark.sequences() if s.condition["task"] == 0][2])
        assert np.array_equal(simulator.observe()["states"], start)


@pytest.mark.parametrize(
    ("params", "words"),
    [({"suite": "near"}, "'far' is not the 'near'"), ({"env_name": "a"}, "same")],
)
def test_params_that_would_override_the_suites_are_refused(params, words):
    options = SETTINGS["options"] | {"params": params}
    with pytest.raises(SweepgateError, match=words):
        load_benchmark(BenchmarkSettings(name="vla-eval", suites=["near", "far"], options=options))


def test_the_robot_is_described_by_the_specs():
    conventions = load_benchmark(BenchmarkSettings(**SETTINGS)).conventions
    position, rotation, gripper = conventions.actions.parts
    assert (position.kind, rotation.format, gripper.open) == ("position", "axis_angle", 1)
    assert conventions.cameras["front"].size == (8, 12)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"benchmark": "simplr"}, "simpler"),
        ({"params": {"suit": "far"}}, "'suit' is unknown"),
        ({"params": {"suite": 1}}, "cannot make 1.*options.params"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(SweepgateError, match=words):
        load_benchmark(BenchmarkSettings(**SETTINGS | {"options": SETTINGS["options"] | options}))


@pytest.mark.parametrize(
    ("height", "seen", "verdict"),
    [
        (0.85, (True, True), "pass"),
        (0.2, (True, False), "fail"),
        (1.0, (False, False), "fail"),  # it fell during the reset
        (1.0, (True, False), "warn"),  # as a ball that has to be caught
        (1.0, (None, None), "pass"),
    ],
)
def test_objects_have_to_stay(height, seen, verdict):
    before, after = Body(np.array([0, 0, 1.0]), seen[0]), Body(np.array([0, 0, height]), seen[1])
    assert judge_scene("task", {"cup": before}, {"cup": after}).verdict == verdict

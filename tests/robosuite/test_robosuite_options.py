"""Other robots, controllers and tasks, and the policies that were published for them."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from toy_campaigns import evaluate, toy

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks._mujoco import scenes
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks.robosuite.tasks import make_task
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import Chunk, View
from sweepgate.rollout.history import find_leak, wandering_episodes
from sweepgate.rollout.replay import play_back
from sweepgate.rollout.runner import Runner


def robosuite(*suites, **options):
    return load_benchmark(BenchmarkSettings(name="robosuite", suites=suites, options=options))


@pytest.mark.parametrize(
    ("suites", "options", "words"),
    [
        (["Lift"], {"robots": "Swayer"}, "one or two of Panda, Sawyer"),
        (["Lift"], {"controller": "JOINT_VELOCTY"}, "did you mean 'JOINT_VELOCITY'"),
        (["Lift"], {"fixed_length": 1}, "fixed_length: 1 is not valid"),
        (["Lift"], {"robots": "Baxter"}, "one robot with one arm"),
        (["Lift", "TwoArmLift"], {}, "differ in their arms"),
        (["Wipe"], {"gripper": "PandaGripper"}, "has no gripper"),
    ],
)
def test_an_impossible_rig_is_refused(suites, options, words):
    with pytest.raises(SweepgateError, match=words):
        robosuite(*suites, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("Lift", {"reward_shaping": True}),
        ("Door", {"robots": "Sawyer", "controller": "JOINT_VELOCITY"}),
        ("Stack", {"robots": "UR5e", "controller": "JOINT_POSITION"}),
        ("PickPlaceCan", {"robots": "IIWA", "controller": "OSC_POSITION", "control_freq": 10}),
        ("Lift", {"robots": "Jaco", "gripper": "JacoThreeFingerDexterousGripper"}),
        ("Wipe", {"robots": "Kinova3"}),
        ("TwoArmLift", {"robots": "Baxter", "controller": "JOINT_TORQUE"}),
        ("TwoArmPegInHole", {"robots": ["Panda", "Sawyer"]}),
        ("TwoArmHandover", {"env_configuration": "single-arm-parallel"}),
        ("TwoArmTransport", {}),
    ],
)
def test_a_rig_moves_and_is_rewarded_as_in_robosuites_own_loop(suite, options, monkeypatch):
    benchmark = robosuite(suite, **{"reward_shaping": suite != "TwoArmTransport", **options})
    sequence = benchmark.sequences()[0]
    with Runner(benchmark, View({"agentview": (24, 48)})) as runner:
        runner.go_to(sequence)
        actions = runner.probe(8)
        rollout = play_back(runner, None, sequence.subtasks[0], [Chunk(actions)], lambda _: None)
        seen = runner.simulator.observe()
        frame, arms = seen["agentview_image"], benchmark.conventions.read_arms(seen)
        runner.view = View()
        monkeypatch.setattr("sweepgate.rollout.history.LONGEST_WANDER", 10)
        assert (
            find_leak(runner, list(wandering_episodes(runner, benchmark.sequences()))[:2]) is None
        )
    stock = {"reward_shaping": benchmark.options.reward_shaping, "use_camera_obs": True}
    stock |= {"camera_heights": 24, "camera_widths": 48, "camera_names": "agentview"}
    env = scenes.build(lambda **own: make_task(suite, **own | stock | benchmark.rig.settings()))
    with seeded(sequence.condition["seed"], env):
        env.reset()
    steps = [env.step(action) for action in actions]
    env.close()
    assert (rollout.reward or 0) == sum(reward for _, reward, _, _ in steps)
    assert np.array_equal(frame, steps[-1][0]["agentview_image"])
    for arm in benchmark.rig.arms:
        assert np.array_equal(arms[arm.name].eef_position, steps[-1][0][f"{arm.prefix}_eef_pos"])


def published(run, suite, arms=1, grips=True, action=None, sequences=4, steps=None, **options):
    """robosuite 1.0 observed the robots first, and sines before cosines."""
    root = Path(os.environ.get("ROBOSUITE_BENCHMARK_ROOT", "~/robosuite-benchmark")).expanduser()
    if not (weights := [*root.glob(f"runs/{run}/*/params.pkl")]):
        pytest.skip("there is no checkout of ARISE-Initiative/robosuite-benchmark")
    keys = ["joint_pos_sin", "joint_pos_cos", "joint_vel", "eef_pos", "eef_quat"]
    keys += ["gripper_qpos", "gripper_qvel"] * grips
    parts = [{"key": f"robot{n}_{key}"} for n in range(arms) for key in keys]
    contract = {"state": {"state": [*parts, {"key": "object-state"}]}, "action": action}
    checkpoint = {"policy": f"{ROOT}/tests/published.py:Sac", "weights": str(weights[0])}
    options |= {"reward_shaping": True, "fixed_length": True}
    benchmark = {"name": "robosuite", "suites": [suite], "sequences": sequences, "cameras": []}
    benchmark["max_steps"] = steps
    outcome = evaluate(
        toy({"a": checkpoint | {"contract": contract}}, benchmark=benchmark | {"options": options})
    )
    return outcome


def mean_return(outcome, steps=500):
    assert outcome.status == 0 and set(outcome.results.rollouts["steps"]) == {steps}
    return outcome.results.summary.query("metric == 'return'")["value"].item()


@pytest.mark.slow
@pytest.mark.thorough
def test_the_gate_finds_that_the_published_door_policy_needs_its_rotation_negated(project):
    blocked = published("Door-Panda-OSC-POSE-SEED251", "Door")
    [message] = blocked.results.gates.query("verdict == 'fail'")["message"]
    assert message.endswith("`contract:`\n  action: {parts: {rotation: {negate: true}}}")
    negated = {"parts": {"rotation": {"negate": True}}}
    assert (
        mean_return(published("Door-Panda-OSC-POSE-SEED251", "Door", action=negated, sequences=20))
        >= 460
    )


@pytest.mark.slow
@pytest.mark.thorough
def test_a_published_joint_velocity_policy_runs(project):
    run = "Door-Panda-JOINT-VELOCITY-SEED251"
    assert (
        mean_return(published(run, "Door", controller="JOINT_VELOCITY", sequences=2, steps=25), 25)
        > 0
    )


@pytest.mark.slow
@pytest.mark.thorough
def test_a_published_two_arm_policy_runs(project):
    action = {"parts": {f"robot{n}.rotation": {"negate": True} for n in (0, 1)}}
    run = "TwoArmPegInHole-PandaPanda-OSC-POSE-SEED17"
    assert (
        mean_return(published(run, "TwoArmPegInHole", 2, False, action, sequences=2, steps=25), 25)
        > 0
    )

"""The parts of RoboTwin's adapter that need no checkout."""

from types import SimpleNamespace

import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.robotwin.seeds import Seeds, Trial
from sweepgate.policies.adapters.robotwin_policy import Policy


def test_each_seed_is_tried_once_and_only_if_needed(tmp_path):
    tried = []

    def attempt(seed):
        tried.append(seed)
        return Trial(seed, None if seed % 3 else "it fell")

    assert Seeds(tmp_path, 9, attempt).trial(2).seed == 13
    assert [Seeds(tmp_path, 9, attempt).trial(k).seed for k in (3, 0, 1)] == [14, 10, 11]
    assert tried == [9, 10, 11, 12, 13, 14]


def test_a_job_passes_over_the_seed_that_another_is_trying(tmp_path):
    tried = []

    def attempt(seed):
        tried.append(seed)
        if seed == 0:
            assert Seeds(tmp_path, 0, attempt).advance(1)
        return Trial(seed)

    assert Seeds(tmp_path, 0, attempt).trial(1).seed == 1 and tried == [0, 1]


def test_an_expert_that_never_succeeds_is_given_up(tmp_path):
    with pytest.raises(SweepgateError, match="50 seeds in a row, the last since it fell"):
        Seeds(tmp_path, 0, lambda seed: Trial(seed, "it fell")).trial(0)


def stepping(action_type):
    def play(env, model, observation):
        for step in range(2):
            env.take_action([observation["x"], step, env.get_obs()["x"]], action_type)

    return Policy(SimpleNamespace(eval=play, reset_model=lambda model: None), None)


def test_a_policy_that_steps_by_itself_sees_each_new_observation():
    policy = stepping("qpos")
    for _ in range(2):
        policy.reset(0)
        answers = [policy.act({"x": x, "action_type": "qpos"}).tolist() for x in (5, 6, 7)]
        assert answers == [[5, 0, 5], [5, 1, 6], [7, 0, 7]]
    policy.close()


def test_poses_are_not_taken_for_joints():
    with pytest.raises(ValueError, match=r"set benchmark\.options\.actions"):
        stepping("ee").act({"x": 0, "action_type": "qpos"})

"""`benchmark.name: gymnasium` on small environments, against Gymnasium's own loop."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import ROOT
from toy_campaigns import evaluate, toy, write

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.model import Campaign
from sweepgate.run.planning import new_run

BALANCE = """
class load:
    def __init__(self, weights, lead): self.lead = lead
    def act(self, seen): return int(seen["observation"][2] + self.lead * seen["observation"][3] > 0)
"""


def gym(suites, checkpoints=None, sequences=8, **settings):
    benchmark = {"name": "gymnasium", "suites": suites, "sequences": sequences, "cameras": []}
    return toy(checkpoints, benchmark=benchmark | settings)


def stock_return(seed, lead):
    env, total, over = gymnasium.make("CartPole-v1", max_episode_steps=80), 0.0, False
    seen, _ = env.reset(seed=seed)
    while not over:
        seen, reward, terminated, truncated, _ = env.step(int(seen[2] + lead * seen[3] > 0))
        total, over = total + reward, terminated or truncated
    return total


def test_returns_are_those_of_the_stock_loop_and_rank_where_there_is_no_success():
    write({"policy.py": BALANCE})
    leads = {"weak": 0, "good": 0.5}
    campaign = gym(
        "CartPole-v1", {n: {"options": {"lead": k}} for n, k in leads.items()}, max_steps=80
    )
    outcome = evaluate(campaign, page=True)
    assert outcome.status == 0 and set(outcome.results.gates["verdict"]) == {"pass", "skipped"}
    for name, lead in leads.items():
        own = outcome.results.rollouts.query(f"checkpoint == {name!r}")
        assert list(own["return"]) == [stock_return(seed, lead) for seed in range(8)]
        assert set(own["outcome"]) == {"completed"}
    assert set(outcome.results.summary["metric"]) == {"return"}
    assert list(outcome.results.comparisons["verdict"]) == ["good is better than weak"]
    page = " ".join(Path("results/test/report.html").read_text().split())
    assert "<strong>good</strong>, with 80 mean return" in page


@pytest.mark.slow
def test_a_users_environment_repeats_and_an_edit_to_it_reruns_the_campaign():
    shutil.copy(ROOT / "tests" / "gym_toys.py", "own.py")
    write({"own.py": Path("own.py").read_text()})
    write({"policy.py": Path("own.py").read_text().partition("gymnasium.register")[0]})
    campaign = gym("own:Line-v0", {"a": {"policy": "policy.py:Policy"}})
    first = evaluate(campaign)
    assert (first.status, first.scores) == (0, {"a": 1}) and "Warning" not in first.said
    assert set(first.results.rollouts["steps"]) == {6}
    assert evaluate(campaign).jobs == []
    write({"own.py": Path("own.py").read_text().replace("gain=1.0", "gain=0.1")})
    assert evaluate(campaign).scores == {"a": 0}


@pytest.mark.slow
@pytest.mark.parametrize(("counts", "lost"), [("steps", 15), ("wins", 0)])
def test_a_leak_in_the_reward_alone_is_found_in_any_suite(counts, lost):
    text = (ROOT / "tests" / "gym_toys.py").read_text()
    write({"own.py": text, "policy.py": text.partition("gymnasium.register")[0]})
    suites = [*(f"own:Line{n}-v0" for n in range(3)), f"own:{counts}-v0"]
    policy = {"a": {"policy": "policy.py:Policy"}}
    outcome = evaluate(gym(suites, policy, sequences=4, options={"success_key": "solved"}))
    assert outcome.status == 0 and "each episode gets one" in outcome.said
    rollouts = outcome.results.rollouts
    sound, worn = (rollouts[rollouts["suite"] == suite] for suite in (suites[0], suites[-1]))
    assert np.allclose(sound["return"].to_numpy() - worn["return"].to_numpy(), lost)
    assert set(worn["outcome"]) == {"success"}


@pytest.mark.slow
def test_a_slip_in_the_success_key_is_named():
    write(
        {"policy.py": "class load:\n def __init__(s, w): ...\n def act(s, seen): return [0.0] * 4"}
    )
    outcome = evaluate(gym("FetchReach-v4", cameras=[], options={"success_key": "succes"}))
    assert outcome.status == 1 and "did you mean 'is_success'" in outcome.said


def test_a_fraction_for_a_discrete_action_is_an_error_and_is_not_rounded():
    write({"policy.py": "class load:\n def __init__(s, w): ...\n def act(s, seen): return 0.7"})
    outcome = evaluate(gym("CartPole-v1"))
    assert outcome.status == 1 and "0.7, where the simulator takes a whole number" in outcome.said


@pytest.mark.parametrize(
    ("campaign", "words"),
    [
        (gym("CartPol-v1"), "did you mean 'CartPole-v1'"),
        (gym("no_such:Task-v0"), "needs the module 'no_such'"),
        (gym(["CartPole-v1", "Pendulum-v1"]), "differ in their actions"),
        (gym("CartPole-v1", options={"gravty": 1}), "unexpected keyword argument 'gravty'"),
        (gym("CartPole-v1", options={"success": "any"}), "options.success: 'any' is not valid"),
        (gym("CartPole-v1") | {"diagnostics": ["camera"]}, "cannot change its camera"),
    ],
)
def test_a_wrong_setting_is_named_before_any_job(campaign, words):
    with pytest.raises(SweepgateError, match=words):
        new_run(Campaign.model_validate(campaign))


def test_nested_spaces_become_parts_and_come_back():
    from sweepgate.benchmarks.gymnasium.spaces import native_action, parts_of

    spaces = gymnasium.spaces
    pair = spaces.Tuple([spaces.MultiBinary(2), spaces.Box(0, 5, (2, 2))])
    space = spaces.Dict({"arm": pair, "mode": spaces.Discrete(3, start=1)})
    parts = [(part.name, part.size, part.discrete) for part in parts_of(space)]
    assert parts == [("arm/0", 2, True), ("arm/1", 4, False), ("mode", 1, True)]
    assert space.contains(native_action(space, np.array([0, 1, 1, 2, 3, 4, 3], np.float32)))

"""`sweepgate diff`, on robosuite."""

import argparse

import numpy as np
import pytest
from ruamel.yaml import YAML

from sweepgate.base.errors import SweepgateError
from sweepgate.cli import diff

AXIS_ANGLE = {"eef_rotation": "axis_angle"}


def wrist(**rotation):
    return {
        "policy": "sweepgate.demo.conventions:load_axis_angle",
        "contract": {"native_keys": True, "state": {"wrist": [AXIS_ANGLE | rotation]}},
    }


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    checkpoints = {
        "plain": {"policy": "scripted"},
        "native": wrist(),
        "tidy": wrist(sign="w_positive"),
        "refused": {"policy": "scripted", "contract": {"images": {"x": {"camera": "none"}}}},
    }
    benchmark = {"name": "robosuite", "sequences": 2, "cameras": []}
    campaign = {"campaign": "test", "benchmark": benchmark, "checkpoints": checkpoints}
    YAML().dump(campaign, tmp_path / "campaign.yaml")

    def run(words):
        parser = argparse.ArgumentParser()
        diff.configure(parser)
        status = diff.run(parser.parse_args(["campaign.yaml", *words.split()]))
        return status, capsys.readouterr().out

    return run


@pytest.mark.slow
def test_two_contracts_part_at_the_step_where_the_wrist_passes_pi(command):
    command("native --seed 0 --steps 25 --write ours.npz")
    step = np.flatnonzero(np.linalg.norm(np.load("ours.npz")["wrist"], axis=1) > np.pi)[0]
    status, text = command("native tidy --seed 0 --steps 25")
    assert status == 1 and step > 0
    assert f"step {step}, key wrist:" in text and "only theirs has 'with sign w_positive'" in text


def test_a_dump_is_replayed_and_its_first_difference_named(command):
    assert command("plain --sequence 1 --write ours.npz")[0] == 0
    status, text = command("plain ours.npz --sequence 1")
    assert status == 0 and "every value agrees to 1e-05 in 9 observations" in text

    ours = np.load("ours.npz")
    quaternions = ours["robot0_eef_quat"]
    quaternions[5:] *= -1
    np.savez("theirs.npz", actions=ours["actions"], robot0_eef_quat=quaternions)
    status, text = command("plain theirs.npz --sequence 1")
    assert status == 1 and "not in the dump: " in text
    assert "step 5, key robot0_eef_quat" in text and "the other quaternion sign" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("plain", "give B"),
        ("plian tidy", "did you mean 'plain'"),
        ("plain refused", "the contract of refused is refused"),
        ("plain tidy --suite lift", "did you mean 'Lift'"),
        ("plain tidy --sequence 2", "sequences 0 to 1"),
        ("plain tidy --steps 99999", "from 0 to 1000"),
        ("plain missing.npz", "cannot be read"),
        ("plain ragged.npz --steps 2", "brings its own actions"),
        ("plain ragged.npz", "steps on their first axis"),
        ("plain still.npz", "needs 'actions'"),
        ("plain pickled.npz", "plain arrays"),
    ],
)
def test_bad_input_gets_a_message(command, words, message):
    np.savez("ragged.npz", a=np.zeros((2, 3)), b=np.zeros((3, 3)))
    np.savez("still.npz", a=np.zeros((2, 3)))
    np.savez("pickled.npz", a=np.array([{"nested": 1}]))
    with pytest.raises(SweepgateError, match=message):
        command(words)

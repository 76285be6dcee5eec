"""The contract gate on the numpy benchmark, and the example campaigns of convention bugs."""

import copy
import shutil
from contextlib import closing
from dataclasses import replace

import h5py
import numpy as np
import pytest
from campaigns import SHIPPED_DEMONSTRATIONS, lift, new_run, rows, run_campaign
from ruamel.yaml import YAML
from support import ROOT
from toy_campaigns import TOY, toy

from sweepgate.base.files import locate
from sweepgate.benchmarks.robosuite.rig import PANDA
from sweepgate.campaign.load import load_campaign, read_yaml
from sweepgate.contracts import images
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import View
from sweepgate.contracts.vocabulary import Image
from sweepgate.gates import contract, registry
from sweepgate.gates._contract import stored
from sweepgate.gates.context import Context

EXAMPLES = ROOT / "config/examples"
POLICY = """
import numpy as np
from toy import Teacher

class Policy:
    def __init__(self, habit):
        self.habit, self.broken = habit, False

    def reset(self, seed):
        self.random = np.random.default_rng(None if self.habit == "unseeded" else seed)

    def act(self, observation):
        if self.broken or self.habit == "raises":
            raise RuntimeError("no answer")
        if self.habit in ("picky", "brittle") and observation["top_image"].dtype != np.uint8:
            self.broken = self.habit == "brittle"
            raise ValueError("an unlikely frame")
        action = Teacher().act(observation)
        if self.habit == "scribbles":
            observation["goal"] += 1
        if self.habit in ("noisy", "unseeded"):
            action += self.random.normal(0, 0.2, 4)
        if self.habit in ("inverted", "inverted and lame"):
            action[3] *= -1
        if self.habit == "inverted and lame":
            action[2] = 0
        return action * (self.habit != "idle")

def load(weights, habit, loads):
    with open(loads, "a") as file:
        file.write("x")
    return Policy(habit)
"""


def opened(folder, campaign):
    return closing(Context(new_run(folder, campaign), next(iter(campaign["checkpoints"]))))


def gate(folder, campaign):
    """The last finding, and the number of rollouts beyond the teacher's own."""
    with opened(folder, campaign) as context:
        _, before = context.episodes, context.runner.rollouts
        return [*contract.check(context)][-1], context.runner.rollouts - before


def habit(folder, name, teacher=True):
    (folder / "habits.py").write_text(POLICY)
    options = {"habit": name, "loads": str(folder / "loads")}
    return toy(
        benchmark={"name": f"{TOY}:Filmed"},
        teacher={"source": "scripted"} if teacher else None,
        checkpoints={"a": {"policy": f"{folder}/habits.py:load", "options": options}},
    )


def mended(campaign, message):
    """Paste the lines that the message prints under `contract:`."""
    campaign = copy.deepcopy(campaign)
    (checkpoint,) = campaign["checkpoints"].values()
    declared = checkpoint.setdefault("contract", {})
    for key, value in YAML(typ="safe").load(message.partition("`contract:`\n")[2]).items():
        declared[key] = declared.get(key, {}) | value if key in ("images", "state") else value
    return campaign


def scores(folder, campaign, starts):
    with opened(folder, campaign) as context:
        outcomes = {}
        for sequence in context.benchmark.sequences():
            if sequence.index < starts:
                outcomes.setdefault(sequence.suite, []).append(context.play(sequence)[0].outcome)
    assert not any("error" in own for own in outcomes.values())
    return {suite: own.count("success") / starts for suite, own in outcomes.items()}


def test_a_refused_contract_blocks_with_every_reason_before_any_simulation(tmp_path):
    entries = {"a": {"camera": "agentveiw"}, "b": {"camera": "frontview"}}
    campaign = lift(checkpoints={"a": {"policy": "scripted", "contract": {"images": entries}}})
    with opened(tmp_path, campaign) as context:
        context.benchmark.simulator = None  # so that none can be made
        (finding,) = contract.check(context)
    assert finding.blocks and len(finding.evidence["reasons"]) == 2
    assert "did you mean 'agentview'" in finding.message
    assert "cameras: [frontview]" in finding.message


@pytest.mark.parametrize(
    ("name", "loads"),
    [("noisy", 1), ("unseeded", 1), ("scribbles", 1), ("picky", 1), ("brittle", 5)],
)
def test_a_true_contract_passes_within_its_budget(tmp_path, name, loads):
    finding, rollouts = gate(tmp_path, habit(tmp_path, name))
    assert (finding.verdict, finding.kind) == ("pass", None) and rollouts <= 15
    assert len((tmp_path / "loads").read_text()) <= loads
    if name == "scribbles":
        assert finding.evidence["misfit"] < 1e-9


@pytest.mark.parametrize("teacher", [True, False])
def test_an_inverted_gripper_is_blocked_and_the_printed_line_mends_it(tmp_path, teacher):
    campaign = habit(tmp_path, "inverted", teacher)
    finding, _ = gate(tmp_path, campaign)
    assert finding.blocks and "action: {gripper: {open: 1, close: -1}}" in finding.message
    assert gate(tmp_path, mended(campaign, finding.message))[0].verdict == "pass"


def test_a_better_fit_that_wins_no_rollout_does_not_block(tmp_path):
    finding, rollouts = gate(tmp_path, habit(tmp_path, "inverted and lame"))
    assert finding.verdict == "warn" and rollouts <= 80
    assert any("the gripper inverted" in tried for tried in finding.evidence["tried"])


@pytest.mark.parametrize("teacher", [True, False])
def test_a_useless_checkpoint_warns_and_tries_only_what_changes_its_actions(tmp_path, teacher):
    finding, rollouts = gate(tmp_path, habit(tmp_path, "idle", teacher))
    assert (finding.verdict, finding.kind) == ("warn", "bound") and "expect" not in finding.message
    assert all("gripper" in tried for tried in finding.evidence["tried"])
    # Eight lost starts, the replays, and one start for each candidate.
    assert rollouts == 8 + (4 if teacher else 2) + len(finding.evidence["tried"])
    assert ("unlike a scripted teacher" in finding.message) == teacher


@pytest.mark.parametrize("teacher", [True, False])
def test_a_policy_that_raises_is_left_to_smoke(tmp_path, teacher):
    finding, _ = gate(tmp_path, habit(tmp_path, "raises", teacher))
    assert finding.verdict == "warn" and "RuntimeError: no answer" in finding.message


@pytest.mark.parametrize("name", ["quaternion-sign", "rotated-frame", "upside-down", "render-size"])
def test_an_example_is_valid_in_any_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    run = new_run(tmp_path, load_campaign(EXAMPLES / f"{name}.yaml").model_dump())
    assert run.campaign.campaign == name and run.keys.checkpoints


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fix", "sunk"),
    [
        ("rotated-frame", "wrist: [{eef_rotation: 6d_columns, frame: grip_site}]", "Door"),
        pytest.param(  # the tutorial has it too
            *("upside-down", "image: {camera: agentview, orientation: native}", "Lift"),
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_a_bug_scores_wrong_is_blocked_and_is_mended(tmp_path, name, fix, sunk):
    campaign = read_yaml(EXAMPLES / f"{name}.yaml")
    finding, _ = gate(tmp_path, campaign)
    assert finding.blocks and finding.task == sunk and fix in finding.message
    fixed = mended(campaign, finding.message)
    assert gate(tmp_path, fixed)[0].verdict == "pass"
    wrong, right = (scores(tmp_path, each, 10) for each in (campaign, fixed))
    assert wrong.pop(sunk) <= 0.6 and min(right.values()) >= 0.9
    assert all(rate >= 0.9 for rate in wrong.values())


@pytest.mark.thorough
def test_the_quaternion_bug_through_whole_campaigns(tmp_path):
    campaign = read_yaml(EXAMPLES / "quaternion-sign.yaml")
    campaign["benchmark"]["sequences"] = 8

    def rates(run):
        played = rows(run.results, "rollouts")
        assert len(played) == 16 and not any(row["error"] for row in played)
        return [
            np.mean([row["outcome"] == "success" for row in played if row["suite"] == suite])
            for suite in ("Lift", "Door")
        ]

    blocked = run_campaign(tmp_path, campaign)
    (finding,) = [row for row in rows(blocked.results, "gates") if row["verdict"] == "fail"]
    assert (finding["gate"], finding["task"]) == ("contract", "Lift")
    assert "wrist: [{eef_rotation: axis_angle, sign: native}]" in finding["message"]
    assert not list(blocked.results.glob("shards/**/*.parquet"))

    waived = campaign | {
        "gates": {"waive": dict.fromkeys(registry.NAMES, "to see the wrong score")}
    }
    lift_rate, door_rate = rates(run_campaign(tmp_path, waived))
    assert lift_rate == 0 and door_rate >= 0.75
    assert rates(run_campaign(tmp_path, mended(campaign, finding["message"]))) == [1, 1]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """The first shipped demonstration's start, drawn at our size and at a recorder's."""
    folder = tmp_path_factory.mktemp("frames")
    teacher = {"source": SHIPPED_DEMONSTRATIONS, "episodes": 1}
    with opened(
        folder, lift(teacher=teacher, checkpoints={"a": {"policy": "scripted"}})
    ) as context:
        drawn = []
        for side in 84, 128:
            context.runner.view = View({"agentview": side})
            context.runner.go_to(context.episodes[0].start)
            drawn.append(context.runner.simulator.observe()["agentview_image"])
        return *drawn, context.episodes[0].name


@pytest.mark.parametrize(
    ("change", "declared", "verdict", "words"),
    [
        (images.Jpeg(75), {}, "pass", "are ours at the same state"),
        (images.Turn("native"), {"orientation": "rot180"}, "pass", "adds orientation rot180"),
        (images.Turn("rot180"), {"orientation": "rot180"}, "pass", "with orientation rot180"),
        (images.Turn("flip_horizontal"), {}, "warn", "orientation: flip_horizontal}"),
        (images.Bgr(), {}, "warn", "channels: bgr}"),
        (images.Crop(0.9), {}, "warn", "crop: 0.9}"),
        (lambda frame: frame[::-1, :, ::-1], {}, "warn", "flip_vertical, channels: bgr}"),
        (lambda frame: (frame * 0.8).astype(np.uint8), {}, "warn", "20% darker"),
        (np.rot90, {}, "warn", "no flip, channel order or crop explains"),
    ],
)
@pytest.mark.slow
def test_what_turns_our_frame_into_a_stored_one_is_named(frames, change, declared, verdict, words):
    ours, theirs, _ = frames
    image = Image(camera="agentview", **declared)
    reading = stored.read([(ours, change(theirs))])
    finding = stored.judge(
        Editor(Contract(images={"image": image}), PANDA, None), "image", reading, 0.0
    )
    assert finding.verdict == verdict and words in finding.message


@pytest.mark.slow
def test_frames_in_a_file_of_demonstrations_are_compared(tmp_path, frames):
    _, theirs, name = frames
    path = shutil.copyfile(locate(SHIPPED_DEMONSTRATIONS, "source"), tmp_path / "demo.hdf5")
    with h5py.File(path, "r+") as file:
        file[f"data/{name}/obs/agentview_image"] = theirs[None, ::-1]
    campaign = lift(
        benchmark={"cameras": ["agentview"]},
        teacher={"source": str(path), "episodes": 1},
        checkpoints={"a": {"policy": "scripted"}},
    )
    with opened(tmp_path, campaign) as context:
        context.set_up_runner()
        (finding,) = stored.check_stored(context)
        (episode,) = context.episodes
        context.episodes = [replace(episode, states=episode.states + 0.1)]
        (moved,) = stored.check_stored(context)
    assert finding.verdict == "warn" and finding.evidence["state_gap"] < 1e-9
    assert "agentview_image: {camera: agentview, orientation: flip_vertical}" in finding.message
    assert moved.evidence["state_gap"] == pytest.approx(0.1)

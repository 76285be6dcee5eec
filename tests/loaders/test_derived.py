"""What the head derives from a checkpoint's files, which are written by hand here."""

import io
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import pytest
from support import shared
from toy_campaigns import toy, write

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.load import load_campaign, validate
from sweepgate.campaign.model import Campaign
from sweepgate.cli import main
from sweepgate.contracts.edit import as_lines
from sweepgate.gates.running import validate_run
from sweepgate.run.derived import Derived
from sweepgate.run.planning import new_run

pytestmark = pytest.mark.usefixtures("project")

PUSHT = {"name": "gymnasium", "suites": ["gym_pusht/PushT-v0"]}
IMAGE, WRIST, STATE = (f"observation.{k}" for k in ("images.image", "images.wrist_image", "state"))


def lerobot(folder, kind, shapes, action, rename=None, history=1):
    features = {
        key: {"type": "VISUAL" if shape[1:] else "STATE", "shape": shape}
        for key, shape in shapes.items()
    }
    config = {"type": kind, "n_obs_steps": history, "input_features": features}
    config["output_features"] = {"action": {"shape": [action]}}
    steps = {"steps": [{"config": {"rename_map": rename or {}}}]}
    files = {"config.json": config, "policy_preprocessor.json": steps}
    write({f"{folder}/pretrained_model/{name}": json.dumps(each) for name, each in files.items()})
    return {"policy": "lerobot", "weights": folder}


def pusht(folder="model"):
    return lerobot(
        folder, "diffusion", {"observation.image": [3, 96, 96], STATE: [2]}, 2, history=2
    )


def planned(entry, benchmark, **others):
    data = {"campaign": "test", "benchmark": benchmark, "checkpoints": {"a": entry, **others}}
    return new_run(validate(Campaign, data, "campaign.yaml"))


def lines(run, name="a"):
    return [line.strip() for line in as_lines(run.campaign.checkpoints[name].contract)]


def libero(**options):
    return {"name": "libero", "root": str(shared("data/libero/assets")), "options": options}


def test_pusht_gets_its_frames_its_history_and_lerobots_kind_of_observation():
    run = planned(pusht(), PUSHT)
    assert run.campaign.benchmark.options == {"obs_type": "pixels_agent_pos"}
    assert lines(run) == [
        "images:",
        "observation.image: {camera: pixels, history: 2}",
        "state:",
        "observation.state: {parts: [{key: agent_pos}], history: 2}",
        "instruction: task",
    ]


def test_libero_gets_lerobot_evals_protocol_and_the_user_overrides_any_part():
    entry = lerobot("model", "act", {IMAGE: [3, 128, 128], WRIST: [3, 256, 256], STATE: [8]}, 7)
    changes = {"images": {WRIST: {"orientation": "native"}}, "action": {"execute": 3}}
    run = planned(entry | {"contract": changes}, libero(seed=4))
    assert run.campaign.benchmark.options == {"seed": 4, "seeding": "each"}
    assert set(lines(run)) >= {
        f"{IMAGE}: {{camera: agentview, render: 128, orientation: rot180}}",
        f"{WRIST}: {{camera: robot0_eye_in_hand}}",
        "action: {mode: relative, execute: 3}",
        "max_steps: {libero_spatial: 280}",
    }


def test_a_vla_is_served_the_keys_of_its_data_set_at_lerobot_evals_size():
    cameras = {f"observation.images.camera{n}": [3, 256, 256] for n in (1, 2, 3)}
    rename = dict(zip([IMAGE, WRIST], cameras, strict=False))
    run = planned(lerobot("model", "smolvla", cameras | {STATE: [6]}, 7, rename), libero())
    images = run.campaign.checkpoints["a"].contract.images
    assert {key: image.render for key, image in images.items()} == {IMAGE: 360, WRIST: 360}


@pytest.mark.parametrize(
    ("contracts", "options"),
    [
        (["smolvla", None], {"seed": 1000, "seeding": "each"}),
        (["smolvla", "xvla"], {"seed": 1000, "seeding": "each"}),
        (["smolvla", "openvla"], {}),
    ],
)
def test_presets_set_the_benchmarks_options_where_they_agree(contracts, options):
    entries = {f"c{n}": {"contract": contract} for n, contract in enumerate(contracts)}
    campaign = Campaign.model_validate(toy(entries, benchmark={"name": "libero"}))
    assert Derived(campaign, {}).with_scene.benchmark.options == options


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"weights": None}, "`policy: lerobot` needs a folder with"),
        ({"policy": "sb3"}, "is not a .zip file of Stable-Baselines3, which `policy: sb3` loads"),
        ({"contract": {"imgaes": {}}}, "imgaes: unknown key; did you mean 'images'"),
        (
            {"contract": {"images": {IMAGE: {"camera": "pixels"}}}},
            "did you mean 'observation.image'",
        ),
        ({"contract": {"state": {STATE: None}}}, "the model reads observation.state, and"),
    ],
)
def test_what_cannot_be_derived_is_refused_before_any_job(changes, words):
    with pytest.raises(SweepgateError, match=words):
        planned(pusht() | changes, PUSHT)


def test_the_authors_harness_needs_a_built_in_loader():
    write({"policy.py": "load = 1"})
    with pytest.raises(SweepgateError, match="`authors` is for the loaders lerobot, robomimic"):
        validate_run(new_run(Campaign.model_validate(toy({"a": {"anchor": "authors"}}))))


def test_weights_that_are_gone_keep_their_contract():
    first = planned(pusht("run/1") | pusht("run/2") | {"weights": "run/*"}, PUSHT)
    first.save()
    keys = first.keys.checkpoints["a-1"]
    write({f"results/test/shards/a-1/{keys.episodes}/shard.parquet": ""})
    shutil.rmtree("run/1")
    second = planned({"policy": "lerobot", "weights": "run/*"}, PUSHT)
    assert "its `contract` changed" not in second.gone["a-1"].changes
    assert lines(second, "a-1") == lines(first, "a-1")


class Hostile:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def robomimic():
    saved = {
        "model": Hostile(),
        "config": json.dumps(
            {"train": {"frame_stack": 2}, "experiment": {"rollout": {"horizon": 400}}}
        ),
        "env_metadata": {
            "env_name": "PickPlaceCan",
            "env_kwargs": {
                "robots": ["Panda"],
                "controller_configs": {"type": "OSC_POSE", "control_delta": False},
            },
        },
        "shape_metadata": {"all_shapes": {"object": [14], "agentview_image": [3, 96, 96]}},
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(saved, 2))
    write({"model.pth": ""})
    then = Path("model.pth").stat()
    Path("model.pth").write_bytes(data.getvalue())
    os.utime("model.pth", (then.st_atime, then.st_mtime))


def test_init_recognises_robomimic_and_runs_no_code_of_the_checkpoints():
    robomimic()
    assert main(["init", "mine", "--weights", "model.pth", "--python", "python3"]) == 0
    campaign = load_campaign(Path("mine/campaign.yaml"))
    assert campaign.benchmark.suites == ["PickPlaceCan"] and not Path("ran").exists()
    assert lines(new_run(campaign), "mine") == [
        "images:",
        "agentview_image: {camera: agentview, render: 96, orientation: flip_vertical, history: 2}",
        "state:",
        "object: {parts: [{key: object-state}], history: 2}",
        "action: {mode: absolute}",
        "max_steps: 400",
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--weights", "notes.txt"], "is of no kind that"), (["--weights", "model"], "add --python")],
)
def test_init_says_what_it_lacks(capsys, flags, words):
    pusht(), write({"notes.txt": "x"})
    assert main(["init", *flags]) == 1 and words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("contract", "own", "limit"),
    [("xvla", None, 800), ("xvla", 50, None), ({"preset": "xvla", "max_steps": 9}, 50, 9)],
)
def test_the_campaigns_step_limit_goes_before_a_presets(contract, own, limit):
    write({"policy.py": "load = 1"})
    run = new_run(
        Campaign.model_validate(toy({"a": {"contract": contract}}, benchmark={"max_steps": own}))
    )
    assert run.campaign.checkpoints["a"].contract.max_steps == limit

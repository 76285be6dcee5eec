"""Checkpoints that the real libraries have saved, from `policy`, `weights` and `python` alone."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
from campaigns import findings, new_run
from support import shared
from toy_campaigns import evaluate

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.cli import main
from sweepgate.contracts.native import View
from sweepgate.gates import anchor
from sweepgate.gates.context import Context
from sweepgate.rollout.runner import Runner

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

SCRIPTS = Path(__file__).with_name("scripts")
MODELS = [
    "act-pusht",
    "diffusion-pusht",
    "act-pusht-peft",
    "act-libero",
    "diffusion-libero",
    "xvla-libero",
]
IMAGE = "observation.images.image"


def python_of(loader):
    if not (python := os.environ.get(variable := f"{loader.upper()}_PYTHON")):
        pytest.skip(f"${variable} names no interpreter that has it")
    return python


def campaign(loader, weights, benchmark, **keys):
    entry = {"policy": loader, "weights": str(weights), "python": python_of(loader)}
    checkpoints = {"a": entry | {"anchor": "authors"} | keys}
    return {"campaign": "test", "benchmark": benchmark, "checkpoints": checkpoints}


def anchored(campaign):
    """The gate's one finding, and an episode of ours."""
    with closing(Context(new_run(Path(), campaign), "a")) as context:
        [finding] = findings(anchor.GATE, context)
        print(finding.message)
        return finding, context.play(context.benchmark.sequences()[0])[0]


@pytest.fixture(scope="module")
def lerobot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lerobot")
    subprocess.run(
        [python_of("lerobot"), SCRIPTS / "lerobot_models.py", folder, *MODELS], check=True
    )
    return folder


def scene(name, **options):
    if "pusht" in name:
        return {"name": "gymnasium", "suites": ["gym_pusht/PushT-v0"], "max_steps": 32}
    root = str(shared("data/libero/assets"))
    return {"name": "libero", "root": root, "max_steps": 32, "options": options}


@pytest.mark.parametrize("name", MODELS)
def test_a_lerobot_checkpoint_agrees_with_lerobot_eval_and_gives_whole_chunks(lerobot, name):
    finding, rollout = anchored(campaign("lerobot", lerobot / name, scene(name)))
    compared = "observation.state" + ", task" * ("xvla" in name) + " and the actions are"
    assert finding.verdict == "pass" and compared in finding.message
    assert len(rollout.chunks[0].actions) == (10 if "act" in name else 8)


def test_another_seed_and_a_frame_upside_down_are_both_named(lerobot):
    contract = {"images": {IMAGE: {"orientation": "native"}}}
    own = campaign("lerobot", lerobot / "act-libero", scene("libero", seed=0), contract=contract)
    finding, _ = anchored(own)
    assert finding.blocks and f"in episode 1, at step 0, key {IMAGE}" in finding.message
    assert finding.evidence["options"] == {"seed": 1000}
    assert "orientation: rot180" in finding.evidence["yaml"]


def test_a_chunk_that_is_cut_short_is_named(lerobot):
    contract = {"action": {"execute": 4}}
    finding, _ = anchored(
        campaign("lerobot", lerobot / "act-pusht", scene("pusht"), contract=contract)
    )
    assert finding.blocks and "step 4, key action" in finding.message
    assert "all steps of each chunk executed" in finding.message


@pytest.fixture(scope="module")
def sb3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sb3")
    subprocess.run([python_of("sb3"), SCRIPTS / "sb3_models.py", folder], check=True)
    return folder


@pytest.mark.parametrize("kind", ["PPO", "SAC", "DQN"])
def test_an_sb3_model_gets_the_returns_that_the_library_gets(sb3, kind):
    [weights] = (sb3 / kind).glob("*.zip")
    benchmark = {"name": "gymnasium", "suites": [weights.stem], "sequences": 5, "cameras": []}
    outcome = evaluate(campaign("sb3", weights, benchmark))
    expected = json.loads((sb3 / kind / "returns.json").read_text())
    assert outcome.status == 0 and "anchor pass" in outcome.said
    assert list(outcome.results.rollouts["return"]) == pytest.approx(expected, rel=1e-5)


def record_lift(path, episodes, cameras):
    """The teacher's episodes as robomimic keeps them. It acts under noise, and so recovers."""
    benchmark, random = (
        load_benchmark(BenchmarkSettings(name="robosuite")),
        np.random.default_rng(0),
    )
    keys = {key: key for key in ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")}
    keys |= {"object": "object-state"} | {f"{name}_image": f"{name}_image" for name in cameras}
    with (
        Runner(benchmark, View(dict.fromkeys(cameras, 84))) as runner,
        h5py.File(path, "w") as file,
    ):
        for number, start in enumerate(benchmark.sequences()[-episodes:]):
            runner.go_to(start)
            teacher, seen, actions = benchmark.teacher(), [], []
            teacher.reset(0)
            while not runner.simulator.succeeded() and len(seen) < 80:
                native = runner.simulator.observe()
                native["instruction"] = start.subtasks[0].instruction
                seen.append({k: native[n][:: -1 if "image" in k else 1] for k, n in keys.items()})
                actions.append(np.ravel(teacher.act(native)).clip(-1, 1))
                runner.simulator.step(actions[-1] + np.r_[random.normal(0, 0.1, 3), [0] * 4])
            demo = file.create_group(f"data/demo_{number}")
            demo.attrs["num_samples"], demo["actions"] = len(actions), np.array(actions)
            demo["rewards"] = demo["dones"] = np.zeros(len(actions))
            for key in keys:
                demo[f"obs/{key}"] = np.array([each[key] for each in seen])
        import robosuite

        settings = {
            "robots": ["Panda"],
            "controller_configs": robosuite.load_controller_config(default_controller="OSC_POSE"),
            "control_freq": 20,
            "camera_names": cameras or ["agentview"],
            "camera_heights": 84,
            "camera_widths": 84,
        }
        file["data"].attrs["env_args"] = json.dumps(
            {"env_name": "Lift", "type": 1, "env_kwargs": settings}
        )


@pytest.mark.parametrize(("cameras", "episodes", "steps"), [([], 30, 1500), (["agentview"], 1, 2)])
def test_a_checkpoint_of_robomimics_trainer_agrees_with_its_rollout_script(
    cameras, episodes, steps
):
    python = python_of("robomimic")
    record_lift("demo.hdf5", episodes, cameras)
    subprocess.run(
        [python, SCRIPTS / "robomimic_model.py", Path.cwd(), str(steps), *cameras], check=True
    )
    finding, _ = anchored(campaign("robomimic", "model.pth", {"name": "robosuite"}))
    assert finding.verdict == "pass" and finding.evidence["ours"] == finding.evidence["theirs"]
    assert cameras or any(finding.evidence["ours"])


@pytest.mark.parametrize(
    ("kind", "beside", "words"),
    [
        ("PPO", None, "was trained under VecNormalize, and no file"),
        ("DQN", "other_run.pkl", "may have been trained under VecNormalize, and it is not clear"),
    ],
)
def test_sb3s_statistics_are_never_guessed(sb3, capsys, kind, beside, words):
    [weights] = (sb3 / kind).glob("*.zip")
    shutil.copy2(weights, "model.zip")
    if beside:
        shutil.copy2(sb3 / "PPO" / "vec_normalize.pkl", beside)
    own = campaign("sb3", "model.zip", {"name": "gymnasium", "suites": [weights.stem]})
    Path("campaign.yaml").write_text(json.dumps(own))
    assert main(["check"]) == 1 and words in capsys.readouterr().out

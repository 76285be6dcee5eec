"""RoboTwin for real, from `$ROBOTWIN_ROOT` in `$ROBOTWIN_PYTHON`, with stand-ins for a CPU."""

import hashlib
import json
import os
import shutil
import subprocess
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pytest
from campaigns import rows, run_campaign

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.model import BenchmarkSettings, Checkpoint
from sweepgate.conformance import Conformance
from sweepgate.contracts.native import View
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner

PYTHON, ROOT = os.environ.get("ROBOTWIN_PYTHON"), os.environ.get("ROBOTWIN_ROOT")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (PYTHON and ROOT), reason="set ROBOTWIN_PYTHON and ROBOTWIN_ROOT"),
    pytest.mark.usefixtures("shader_cache", "one_store"),
]
HERE = Path(__file__).parent
PANDAS = ["franka-panda", "franka-panda", 0.8]
STAND_INS = {"embodiment": PANDAS, "planner": "mplib", "shader": "raster"}


@pytest.fixture(scope="module")
def one_store(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("robotwin")):
        yield folder


def settings(options=(), **rest):
    return {"name": "robotwin", "python": PYTHON, "options": STAND_INS | dict(options), **rest}


def load(*options, **rest):
    return open_benchmark(BenchmarkSettings(**settings(*options, **rest)))


def trials(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("results/.*/*/*.json"))]


def test_the_expert_passes_the_gates_and_is_swept(one_store):
    campaign = {
        "campaign": "expert",
        "benchmark": settings(sequences=4, cameras=[]),
        "teacher": {"episodes": 1, "export": {"horizon": "full"}},
        "checkpoints": {"expert": {"policy": "scripted"}},
    }
    run = run_campaign(one_store, campaign)
    assert [row["message"] for row in rows(run.results, "gates") if row["verdict"] == "fail"] == []
    rollouts = rows(run.results, "rollouts")
    rate = np.mean([row["outcome"] == "success" for row in rollouts])
    assert len(rollouts) == 4 and rate >= 0.75
    assert all("green block" in row["instruction"] for row in rollouts)
    assert "unofficial: the planner mplib" in rows(run.results, "summary")[0]["notes"]
    result = run.results / "eval_result/stack_blocks_two/expert/demo_clean/_result.txt"
    assert result.read_text().endswith(f"Instruction Type: unseen\n\n{rate}")


def test_seeds_and_outcomes_equal_those_of_its_own_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # So far apart, the arms cannot reach every block, and the expert fails some seeds.
    options = STAND_INS | {"embodiment": [*PANDAS[:2], 1.26]}
    count, steps, plans = 3, 600, {}
    benchmark = load(options, sequences=count, max_steps=steps, cameras=["head_camera"])
    with Runner(benchmark, View({"head_camera": (240, 320)})) as runner:
        for sequence in benchmark.sequences():
            runner.go_to(sequence)
            frame = runner.simulator.observe()["observation"]["head_camera"]["rgb"]
            plan = benchmark.teacher().act({})
            if sequence.index == 1:  # its hands stay open
                plan[:, [7, 15]] = 1
            plans[hashlib.sha1(frame.tobytes()).hexdigest()] = plan.tolist()
        (file := tmp_path / "plans.json").write_text(json.dumps(plans))
        # As in a checkout, whose policy/ holds the user's.
        shutil.copytree(HERE / "replayer", policy := tmp_path / "policy/replayer")
        (policy / "deploy_policy.yml").write_text("plans: null")
        for name in "task_config", "assets":
            (tmp_path / name).symlink_to(Path(ROOT, name))
        checkpoint = Checkpoint(
            policy="package://sweepgate/policies/adapters/robotwin_policy.py:load",
            weights=str(file),
            options={"policy_name": "replayer", "root": str(tmp_path), "plans": "{weights}"},
        )
        with closing(Evaluator(runner, checkpoint, tmp_path / "log")) as evaluator:
            rollouts = [evaluator.play(sequence, 0)[0] for sequence in benchmark.sequences()]
    seeds = [trial["seed"] for trial in trials(tmp_path) if not trial["failure"]]
    ours = [[s, r.outcome == "success", r.steps] for s, r in zip(seeds, rollouts, strict=False)]
    words = [tmp_path / "out", file, str(count), str(steps), json.dumps(options)]
    done = subprocess.run([PYTHON, HERE / "stock.py", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert ours == json.loads((tmp_path / "out").read_text())
    assert {row[1] for row in ours} == {True, False} and 100_001 not in seeds


def test_pose_actions_move_the_hand_to_their_target():
    benchmark = load({"actions": "ee"}, sequences=1)
    with Runner(benchmark) as runner:
        runner.go_to(benchmark.sequences()[0])
        target = runner.hold()
        target[2] += 0.05
        runner.simulator.step(target)
        assert runner.hold() == pytest.approx(target, abs=0.01)


@pytest.mark.parametrize(
    ("options", "suite"),
    [({"config": "demo_randomized"}, "stack_blocks_two"), ({}, "beat_block_hammer")],
)
def test_missing_assets_are_named(options, suite):
    if Path(ROOT, "assets/background_texture").exists():
        pytest.skip("this checkout has them")
    with pytest.raises(SweepgateError, match=r"background_texture|020_hammer"):
        load(options, suites=[suite])


class TestRoboTwin(Conformance):
    settings = settings()

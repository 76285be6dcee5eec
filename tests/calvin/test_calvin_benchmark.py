"""Settings, messages, CALVIN's own forms of actions and results, and the scripted teacher."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from calvin_support import calvin, calvin_root

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import Later, LazyDict
from sweepgate.base.tables import ROLLOUTS
from sweepgate.benchmarks.calvin import checkout, load
from sweepgate.benchmarks.calvin.models import CalvinModel, absolute_rows, results_files
from sweepgate.benchmarks.calvin.symbols import KINDS, TASKS
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow


def refusal(**settings):
    with pytest.raises(SweepgateError) as raised:
        load(BenchmarkSettings(name="calvin", **settings))
    return str(raised.value)


def test_wrong_settings_get_a_message():
    assert "did you mean 'D'" in refusal(suites=["d"])
    assert "no 'osmesa'" in refusal(renderer="osmesa")
    assert "more than CALVIN's 1000" in refusal(sequences=1001)
    assert "does not exist" in refusal(sequences="no-such-file.json")
    assert "'fast' is unknown" in refusal(options={"fast": True})


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("CALVIN_ROOT", raising=False)
    assert "none is named" in refusal()
    assert "does not exist" in refusal(root=str(tmp_path / "absent"))
    monkeypatch.setenv("CALVIN_ROOT", str(tmp_path))
    assert "$CALVIN_ROOT" in refusal() and "not a CALVIN checkout" in refusal()
    for name in (checkout.ORACLE, checkout.INSTRUCTIONS):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert "git submodule update" in refusal()
    for name in ("calvin_env", "conf", "data"):
        (tmp_path / "calvin_env" / name).mkdir(parents=True)
    monkeypatch.setitem(sys.modules, "pybullet", None)
    assert "sweepgate[calvin]" in refusal()


def test_fewer_sequences_are_the_first_of_the_official_ones(tmp_path):
    official = calvin().sequences()
    assert len(official) == 1000 and calvin(sequences=7).sequences() == official[:7]
    assert set(calvin().checkout.oracle_rules) == set(TASKS)
    path = tmp_path / "eval_sequences.json"
    path.write_text(json.dumps([[official[0].condition, [s.task for s in official[0].subtasks]]]))
    assert calvin(sequences=str(path)).sequences() == official[:1]
    assert calvin(sequences=str(path)).identity() != calvin().identity()


PROBE = """
import sys
from sweepgate.benchmarks.calvin import load
from sweepgate.campaign.model import BenchmarkSettings
benchmark = load(BenchmarkSettings(name="calvin", root=sys.argv[1]))
benchmark.identity(), benchmark.sequences()
assert "pybullet" not in sys.modules
(quirk,) = benchmark.quirks()
print(quirk.present, quirk.evidence["presses"])
"""


def test_a_copy_without_git_and_with_a_mended_button_passes_the_probe(tmp_path):
    for folder in ("calvin_models/conf", "calvin_env/calvin_env", "calvin_env/conf"):
        shutil.copytree(calvin_root() / folder, tmp_path / folder)
    (tmp_path / "calvin_env/data").symlink_to(calvin_root() / "calvin_env/data")
    copy = load(BenchmarkSettings(name="calvin", root=str(tmp_path)))
    assert copy.identity() == calvin().identity()
    with (tmp_path / "calvin_env/calvin_env/scene/objects/button.py").open("a") as source:
        source.write(
            "\n\ndef _step(self, step=Button.step):\n"
            "    self.state = ButtonState(self.light.get_state())\n"
            "    step(self)\n\n\nButton.step = _step\n"
        )
    assert copy.identity() != calvin().identity()
    done = subprocess.run([sys.executable, "-c", PROBE, tmp_path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False 1\n", "")


def test_poses_are_told_from_relative_actions():
    pose = ((0.1, 0.2, 0.5), np.array([0, 0, 0.5]), 1)
    turned = (np.array(pose[0]), [0, 0, np.sin(0.25), np.cos(0.25)], np.array([1.0]))
    for output, count in ((pose, 1), (turned, 1), ([pose, turned], 2), ([turned] * 3, 3)):
        assert absolute_rows(output) == pytest.approx(np.array([[*pose[0], *pose[1], 1]] * count))
    for output in (np.ones(7), [1.0] * 7, np.ones((3, 7)), [np.ones(7)] * 3, [1, 2, 3], []):
        assert absolute_rows(output) is None
    with pytest.raises(ValueError, match="Euler angles or quaternion"):
        absolute_rows((pose[0], [0, 0], 1))


def test_a_gripper_between_open_and_closed_is_refused():
    benchmark = calvin()
    benchmark.check(benchmark.chunk([0, 0, 0, 0, 0, 0, -1]))
    with pytest.raises(ValueError, match=r"gripper command is 0\.9"):
        benchmark.check(benchmark.chunk([0, 0, 0, 0, 0, 0, 0.9]))


def test_an_adopted_model_gets_the_goal_apart_and_no_frame_is_drawn():
    class Model:
        def step(self, obs, goal):
            return list(obs), goal

    observation = LazyDict(frame=Later(lambda: pytest.fail("drawn")), instruction="go")
    assert CalvinModel(Model()).act(observation) == (["frame"], "go")
    assert "instruction" in observation


def test_results_json_pools_seeds_and_leaves_out_errors():
    episodes = [
        ("a", 0, 0, "nominal", ["success"] * 5),
        ("a", 1, 0, "nominal", ["success", "failure"]),
        ("a", 1, 1, "nominal", ["success", "error"]),
        ("a", 0, 0, "dim", ["failure"]),
        ("b", 0, 0, "nominal", ["failure"]),
    ]
    rows = [
        {"checkpoint": name, "seed": seed, "suite": "D", "sequence": sequence, "variant": variant}
        | {"subtask": index, "task": TASKS[index], "outcome": outcome}
        for name, seed, sequence, variant, outcomes in episodes
        for index, outcome in enumerate(outcomes)
    ]
    results = json.loads(results_files(pa.Table.from_pylist(rows, ROLLOUTS))["results.json"])
    assert results["a"]["avg_seq_len"] == 3
    assert results["a"]["chain_sr"] == {"1": 1, "2": 0.5, "3": 0.5, "4": 0.5, "5": 0.5}
    assert results["a"]["task_info"][TASKS[1]] == {"success": 1, "total": 2}
    assert results["b"]["task_info"] == {TASKS[0]: {"success": 0, "total": 1}}
    rows[-1]["suite"] = "A"
    assert set(results_files(pa.Table.from_pylist(rows, ROLLOUTS))) == {
        "results_A.json",
        "results_D.json",
    }


def test_the_teacher_solves_every_kind_of_task_and_the_effect_shows():
    benchmark = calvin()
    families = {
        task: (kind, task.split("_")[0], task[-4:] == "_led") for task, kind in KINDS.items()
    }
    unsolved, effects = set(families.values()), []
    resolution = resolve(None, benchmark.conventions, [])

    def watch(simulator):
        if simulator.succeeded():
            effects.append(simulator.effect())

    with Runner(benchmark) as runner:
        for sequence in benchmark.sequences()[:40]:
            if unsolved & {families[subtask.task] for subtask in sequence.subtasks}:
                for rollout in runner.evaluate(benchmark.teacher(), resolution, sequence, 0, watch):
                    if rollout.outcome == "success":
                        unsolved.discard(families[rollout.subtask.task])
                    assert max(np.abs(chunk.actions).max() for chunk in rollout.chunks) <= 1
    assert not unsolved
    assert np.median(effects) > 0.03


def test_the_teacher_follows_the_scene():
    benchmark = calvin(suites=["A", "B", "C"], sequences=1)
    resolution, teacher = resolve(None, benchmark.conventions, []), benchmark.teacher()
    with Runner(benchmark) as runner:
        for sequence in benchmark.sequences():
            outcomes = [r.outcome for r in runner.evaluate(teacher, resolution, sequence)]
            assert outcomes == ["success"] * 5, sequence.suite

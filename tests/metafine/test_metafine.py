"""MetaFine for real, from a checkout at `$METAFINE_ROOT`, in ManiSkill's environment."""

import os
import shutil
from contextlib import closing

import pytest
from campaigns import new_run, rows, run_campaign, run_fidelity_gate
from maniskill_support import PYTHON

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.conformance import Conformance
from sweepgate.contracts.native import View
from sweepgate.contracts.resolve import resolve
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.runner import Runner

ROOT = os.environ.get("METAFINE_ROOT")
ABLE = PYTHON and ROOT
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not ABLE, reason="set MANISKILL_PYTHON and METAFINE_ROOT"),
    pytest.mark.usefixtures("shader_cache"),
]
CAP = "configs/example_grasp_cap.yaml"
GRAPH = """
object: "3398"
part: cap
steps: [{skill: grasp_part, part_name: cap}]
stages:
  - {name: low, success: {not: {lifted: [0.4, tcp]}}}
  - {name: held, success: &held {grasped: cap}}
success: *held
"""
TASKS = [
    *("grasp_part/3398/cap", "align_to_part", "stand_up", "peg_in_hole", "toggle_switch"),
    *("toggle_switch_table", "stack_pyramid", "slide_along", "plug_charger", "multi_skill"),
    *("rotate", "door_env", "take_out_and_grasp_part_into_box", "put_blocks_into_boxes"),
    *("put_blocks_in_box_and_take_out_memory", "assembling_kits_metafine_letter"),
]


def settings(*suites, **rest):
    return {"name": "metafine", "python": PYTHON, "suites": list(suites), **rest}


def load(*suites, **rest):
    return open_benchmark(BenchmarkSettings(**settings(*suites, **rest)))


class TestMetaFine(Conformance):
    settings, diagnostics = settings(CAP), ("camera", "lighting")

    @pytest.fixture(scope="class")
    @classmethod
    def benchmark(cls):
        return cls().load()


def test_sixteen_tasks_give_the_same_start_twice():
    benchmark, starts = load(*TASKS, sequences=2), {}
    with closing(benchmark.simulator(View())) as simulator:
        for first, second in zip(*[iter(benchmark.sequences())] * 2, strict=True):
            for sequence in first, second, first:
                simulator.reset(sequence)
                starts.setdefault(first.suite, []).append(simulator.state().flat.tobytes())
    assert [suite for suite, (a, b, again) in starts.items() if a != again or a == b] == []
    assert len(starts) == 16


def test_the_expert_has_stages_and_a_perturbation_curve(project):
    (project / "cap.yaml").write_text(GRAPH)
    campaign = {
        "campaign": "cap",
        "benchmark": settings("cap.yaml", sequences=2, max_steps=200),
        "teacher": {"episodes": 1},
        "checkpoints": {"expert": {"policy": "scripted"}},
        "diagnostics": ["stages", "camera"],
        "gates": {"budget": 1},
    }
    results = run_campaign(project, campaign).results
    rollouts = rows(results, "rollouts")
    assert not [row for row in rows(results, "gates") if "exact zeros" in row["message"]]
    assert len({row["variant"] for row in rollouts}) == 4
    solved = [row for row in rollouts if row["outcome"] == "success"]
    assert len(solved) >= 4 and all(row["stages"] == ["low", "held"] for row in rollouts)


@pytest.mark.parametrize("wrong", ["{grasped: capp}", "{joint_value: ['>', 0, joint_9]}"])
def test_a_graphs_unknown_name_is_refused(project, wrong):
    (project / "cap.yaml").write_text(GRAPH.replace("*held", f"{{not: {wrong}}}"))
    with pytest.raises(SweepgateError, match=r"object has no (part|joint)"):
        load("cap.yaml")


def test_a_part_without_a_link_is_told_by_the_nearest_grasp(project):
    shutil.copytree(ROOT, "copy", ignore=shutil.ignore_patterns("policies", "1*", "cabinet_0[2-6]"))
    (project / "copy/assets/3398/capabilities.json").write_text('{"parts": {}}')
    body = "stages:\n  - {name: body, success: {grasped: body}}"
    unsolved = GRAPH.replace("*held", "{lifted: [9, tcp]}")  # a success would pass every stage
    (project / "cap.yaml").write_text(unsolved.replace("stages:", body))
    benchmark = load("cap.yaml", root="copy", sequences=1, max_steps=200, cameras=[])
    with Runner(benchmark) as runner:
        blind = resolve(None, benchmark.conventions, [])
        [rollout] = runner.evaluate(benchmark.teacher(), blind, benchmark.sequences()[0])
    assert rollout.progress.stages == {"body": False, "low": True, "held": True}


def test_a_task_that_an_empty_hand_solves_is_told(tmp_path):
    benchmark = settings("grasp_part/3398/cap", sequences=4, cameras=[])
    findings = run_fidelity_gate(
        new_run(tmp_path, {"campaign": "a", "benchmark": benchmark}), "reset_fidelity"
    )
    assert [f.evidence["quirk"] for f in findings if f.verdict == "warn"] == ["empty_hand"]
    assert not load(CAP).quirks()[0].present


@pytest.mark.parametrize(
    ("suites", "words"),
    [
        (["grasp_part/3399/cap"], "3398"),
        (["grasp_part/3398/lid"], "'cap'"),
        ([CAP, "rotate"], "label"),
    ],
)
def test_a_mistake_is_named(suites, words):
    with pytest.raises(SweepgateError, match=words):
        load(*suites)

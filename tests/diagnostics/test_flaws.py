"""Policies with one known flaw each get its diagnosis from real rollouts, and a sound one none."""

import json

import pytest
from diagnosis_support import Study

pytestmark = pytest.mark.slow


def test_one_that_grasps_the_body_whatever_it_is_told(tmp_path):
    flawed, suites = "GraspsTheBody", ["grasp_cap", "grasp_body"]
    settings = {"suites": suites, "sequences": 6, "max_steps": 100}
    study = Study(tmp_path, [flawed, "Sound"], ["stages", "instruction"], **settings)
    assert study.value(flawed, "coarse_success_rate", suite="grasp_cap") == 1
    assert study.value(flawed, "success_rate", suite="grasp_cap") == 0
    assert study.value(flawed, "success_rate", "instruction", "grasp_body") == 0
    assert study.value(flawed, "old_task_rate", "instruction", "grasp_body") == 1
    assert study.named(flawed) == {("grasp_cap", "coarse_only"), ("grasp_body", "instruction")}
    assert study.named("Sound") == set()


def test_one_that_depends_on_colour_thresholds(tmp_path):
    flawed = "ThresholdsColours"
    settings = {"suites": ["press_red"], "sequences": 7, "max_steps": 35, "cameras": ["agentview"]}
    study = Study(tmp_path, [flawed, "Sound"], ["stages", "lighting"], **settings)
    assert study.value(flawed, "success_rate") == 1
    assert study.value(flawed, "ausc", "lighting") < 0.7
    assert study.value("Sound", "ausc", "lighting") == 1
    assert study.named(flawed) == {("press_red", "lighting")}
    assert study.named("Sound") == set()


def test_one_that_cannot_align_and_one_that_cannot_grasp(tmp_path):
    settings = {"suites": ["peg_in_hole"], "sequences": 4, "max_steps": 80}
    study = Study(tmp_path, ["CannotAlign", "CannotGrasp"], ["stages"], **settings)
    assert study.value("CannotAlign", "success_rate") == 0
    assert study.value("CannotGrasp", "success_rate") == 0
    assert study.value("CannotAlign", "stage:grasp") == 1
    assert study.value("CannotGrasp", "stage_given:align") is None
    assert [
        (row["checkpoint"], row["diagnosis"], json.loads(row["evidence"])["stage"])
        for row in study.diagnoses
    ] == [("CannotAlign", "stage", "align"), ("CannotGrasp", "stage", "grasp")]


def test_one_that_jitters(tmp_path):
    settings = {"suites": ["press_red"], "sequences": 5, "max_steps": 60}
    study = Study(tmp_path, ["Jitters", "Sound"], ["stages"], **settings)
    assert study.value("Jitters", "success_rate") == study.value("Sound", "success_rate") == 1
    assert study.value("Jitters", "jerk") > 2 * study.value("Sound", "jerk")
    assert study.named("Jitters") == {("press_red", "jitter")}
    assert study.named("Sound") == set()

"""The gate `perturbations`, on a numpy benchmark whose suite copies the plain starts."""

from dataclasses import replace

import pytest
from campaigns import new_run
from toy import Filmed, Point
from toy_campaigns import toy

from sweepgate.benchmarks.base import Subtask, Unperturbed
from sweepgate.gates.running import run_gates


class Perturbed(Point):
    def reset(self, sequence):
        super().reset(sequence)
        self.change = sequence.condition
        self.values[0] += 0.02 * (self.change == "robot")
        self.values[4] += 0.02 * (self.change == "goal")

    def draw(self, side):
        return super().draw(side) // (2 if self.change == "light" else 1)


class Copies(Filmed):
    """It claims that `changes` differ, and makes the change `made` in the first `count` starts."""

    def sequences(self):
        made, count = (self.settings.options[key] for key in ("made", "count"))
        other = (Subtask("reach", "go to the goal"),)
        return [
            replace(each, condition=made, subtasks=other if made == "words" else each.subtasks)
            if each.index < count
            else each
            for each in super().sequences()
        ]

    def unperturbed(self, sequence):
        return Unperturbed(super().sequences()[sequence.index], self.settings.options["changes"])

    def simulator(self, view, fast=True):
        return Perturbed(view)


@pytest.mark.parametrize(
    ("changes", "made", "count", "cameras", "verdict", "words"),
    [
        ("instruction", "words", 10, [], "pass", "instruction in 3 of 3"),
        ("instruction", "goal", 10, [], "fail", "not its file's name"),
        ("robot", "robot", 10, [], "pass", "robot's pose in 3 of 3"),
        ("robot", "goal", 10, [], "fail", "put the robot back"),
        ("frames", "light", 10, ["top"], "pass", "observation in 3 of 3"),
        ("frames", "light", 10, [], "fail", "serve a camera"),
        ("frames", "goal", 10, [], "pass", "observation in 3 of 3"),
        ("frames", "light", 5, ["top"], "warn", "observation in 2 of 3"),
    ],
)
def test_it_blocks_what_no_start_shows(tmp_path, changes, made, count, cameras, verdict, words):
    options = {"changes": changes, "made": made, "count": count}
    benchmark = {"name": f"{__file__}:Copies", "options": options, "cameras": cameras}
    run = new_run(tmp_path, toy(benchmark=benchmark) | {"checkpoints": {}})
    [finding] = run_gates(run, ["perturbations.drawing"])
    assert finding.verdict == verdict and words in finding.message

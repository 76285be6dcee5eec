"""Do a benchmark's own perturbations, such as LIBERO-plus's, reach the policy?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweepgate.base.lazy import numbers
from sweepgate.benchmarks.base import Sequence
from sweepgate.contracts.native import Array, View
from sweepgate.contracts.resolve import resolve
from sweepgate.gates import inputs
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault
from sweepgate.gates.gate import Gate
from sweepgate.gates.variants import UNCHANGED
from sweepgate.rollout.frame_watch import beyond_noise
from sweepgate.rollout.runner import Runner

SAMPLES = 3  # of each suite; each may cost two scenes
MOVED = 1e-3  # radians or metres
WORDS = {"instruction": "instruction", "frames": "observation", "robot": "robot's pose"}
CURES = {
    "instruction": "have the instruction taken from the task's definition, not its file's name",
    "frames": "serve a camera that shows it, and check that the stored starts are this suite's",
    "robot": "check that the stored starts do not put the robot back",
}


@dataclass(frozen=True)
class Start:
    frames: list[Array]
    robot: Array
    numbers: Array  # all else that is observed, such as the objects' poses


def check(context: Context) -> Iterator[Finding]:
    benchmark, runner = context.benchmark, context.runner
    view = resolve(None, benchmark.conventions, benchmark.settings.cameras).view
    runner.view = View(view.cameras)
    suites: dict[str, list[Sequence]] = {}
    for sequence in benchmark.sequences():
        suites.setdefault(sequence.suite, []).append(sequence)
    for suite, sequences in suites.items():
        changes, reached = "", []
        for number in np.unique(np.linspace(0, len(sequences) - 1, SAMPLES).astype(int)):
            if plain := benchmark.unperturbed(sequence := sequences[number]):
                changes = plain.changes
                reached.append(differs(runner, sequence, plain.sequence, changes))
        if reached:
            yield judge(suite, changes, reached)


def differs(runner: Runner, perturbed: Sequence, plain: Sequence, changes: str) -> bool:
    if changes == "instruction":
        return perturbed.subtasks[0].instruction != plain.subtasks[0].instruction
    ours, theirs = _start(runner, perturbed), _start(runner, plain)
    if changes == "robot":
        return bool(np.abs(ours.robot - theirs.robot).max() > MOVED)
    if ours.numbers.shape != theirs.numbers.shape:
        return True
    if np.abs(ours.numbers - theirs.numbers).max(initial=0) > MOVED:
        return True
    pairs = zip(ours.frames, theirs.frames, strict=True)
    return any(beyond_noise(*pair).mean() > UNCHANGED for pair in pairs)


def _start(runner: Runner, sequence: Sequence) -> Start:
    runner.go_to(sequence)
    cameras, observation = runner.benchmark.conventions.cameras, runner.simulator.observe()
    frames = [np.array(cameras[name].frame(observation), float) for name in runner.view.cameras]
    return Start(frames, runner.simulator.state().robot, numbers(observation))


def judge(suite: str, changes: str, reached: list[bool]) -> Finding:
    n, count = len(reached), sum(reached)
    evidence = {"suite": suite, "changes": changes, "reached": count, "n": n}
    seen = f"{suite}: the perturbation changes the {WORDS[changes]} in {count} of {n} starts"
    if count == n:
        return Finding("pass", seen, evidence=evidence)
    headline = "A perturbation does not reach the policy, so it is scored on the plain tasks."
    return fault(headline, seen, CURES[changes], evidence=evidence).blocking_if(not count)


GATE = Gate("perturbations", "campaign", check, inputs=(inputs.cameras,), draws=True)

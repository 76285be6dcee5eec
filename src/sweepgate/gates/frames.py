"""Does each frame show the simulator's present state?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.gates import needs
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Gate
from sweepgate.rollout.frame_watch import NOISE_LEVELS, beyond_noise
from sweepgate.rollout.replay import replay

STEPS = 4  # at full speed, which carries the hand a few centimetres
NEARER = 0.5  # a frame shows one of two states if it is this much nearer to that state's frame


@dataclass(frozen=True)
class Seen:
    """One camera's frames."""

    start: Array  # in a new simulator
    before_end: Array
    end: Array  # after a motion
    start_again: Array
    end_restored: Array | None  # where a snapshot is exact


def check(context: Context) -> Iterator[Finding]:
    for camera, seen in measure(context).items():
        yield judge(camera, seen, context.benchmark.conventions.sees_arm(camera))


def measure(context: Context) -> dict[str, Seen]:
    runner, conventions = context.runner, context.benchmark.conventions
    view, sequence = context.evaluator.resolution.view, context.benchmark.sequences()[0]

    def look() -> list[Array]:
        observation = runner.simulator.observe()
        return [conventions.cameras[name].frame(observation).astype(float) for name in view.cameras]

    runner.close()
    runner.go_to(sequence)
    start = look()
    *first, last = np.split(conventions.actions.push(runner.hold(), STEPS), STEPS)
    replay(runner, None, sequence.subtasks[0], np.concatenate(first))
    before_end = look()
    replay(runner, None, sequence.subtasks[0], last)
    end, snapshot = look(), runner.simulator.snapshot()
    runner.go_to(sequence)
    start_again = look()
    runner.go_to(snapshot)
    look()  # so that a frame which lags by one look has caught up
    restored = look() if runner.simulator.resumes else [None] * len(end)
    frames = zip(start, before_end, end, start_again, restored, strict=True)
    return {name: Seen(*own) for name, own in zip(view.cameras, frames, strict=True)}


def judge(camera: str, seen: Seen, sees_arm: bool) -> Finding:
    def gap(first: Array, second: Array) -> float:
        return float(beyond_noise(first, second).mean())

    motion, reset = gap(seen.start, seen.end), gap(seen.start, seen.start_again)
    evidence = {"camera": camera, "motion": motion, "after_reset": reset}
    fault = None
    if np.ptp(seen.end) <= NOISE_LEVELS:
        fault = "is one flat colour: check the graphics driver, or set benchmark.renderer"
    elif not motion and sees_arm:
        fault = "is frozen, and stays the same while the arm moves: draw a new frame at each step"
    elif not motion:
        message = (
            f"{camera} shows no change while the arm moves for {STEPS} steps: "
            "its frames are frozen, or it does not see the arm"
        )
        return Finding("warn", message, "bound", evidence=evidence)
    elif gap(seen.start_again, seen.end) < NEARER * reset:
        fault = "is stale after a reset, and still shows the episode before: draw a new frame"
    elif (now := seen.end_restored) is not None and (
        gap(seen.end, now) > NEARER * gap(seen.end, seen.before_end) > 0
    ):
        fault = "lags behind the simulator's state: draw the frame after the step, not before"
    if fault:
        return Finding("fail", f"the frame of {camera} {fault}", "defect", evidence=evidence)
    message = f"the frame of {camera} follows the arm, and is new after a reset"
    return Finding("pass", message, evidence=evidence)


GATE = Gate("frames", "series", check, needs=(needs.frames,), explain=check)

"""Does each frame show the simulator's present state?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.gates import needs
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, untested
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

    def wrong(headline: str, how: str, next_step: str) -> Finding:
        return fault(headline, f"the frame of {camera} {how}", next_step, evidence=evidence)

    if np.ptp(seen.end) <= NOISE_LEVELS:
        cure = "check the graphics driver, or set benchmark.renderer"
        return wrong("A camera's frames are blank.", "is one flat colour", cure)
    if not motion and sees_arm:
        how = "is frozen, and stays the same while the arm moves"
        return wrong("A camera's frames are frozen.", how, "draw a new frame at each step")
    if not motion:
        return untested(
            "A camera's frames do not change when the arm moves.",
            f"{camera} shows no change while the arm moves for {STEPS} steps: its frames are "
            "frozen, or it does not see the arm",
            "look at the picture that `sweepgate check` writes",
            evidence=evidence,
        )
    if gap(seen.start_again, seen.end) < NEARER * reset:
        how = "is stale after a reset, and still shows the episode before"
        return wrong("A camera's first frame is an old one.", how, "draw a new frame")
    if (now := seen.end_restored) is not None and (
        gap(seen.end, now) > NEARER * gap(seen.end, seen.before_end) > 0
    ):
        cure = "draw the frame after the step, not before"
        return wrong(
            "A camera's frames come a step late.", "lags behind the simulator's state", cure
        )
    message = f"the frame of {camera} follows the arm, and is new after a reset"
    return Finding("pass", message, evidence=evidence)


GATE = Gate("frames", "series", check, needs=(needs.frames,), explain=check)

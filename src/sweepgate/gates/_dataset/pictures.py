"""The stored frames against ours: the order of their colours, and the step that they show.

Frames may be stored turned, resized or compressed, under any name, so each is first tied to the
camera and orientation whose brightness it shares.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product

import numpy as np

from sweepgate.benchmarks.base import DataHabits, Simulator
from sweepgate.contracts import images
from sweepgate.contracts.native import Actions, Array, View
from sweepgate.gates._dataset.playing import is_playable, play
from sweepgate.gates._dataset.survey import Sampled
from sweepgate.gates._dataset.timing import lagging
from sweepgate.gates.finding import Finding, fault, untested, warning
from sweepgate.rollout.runner import Runner

EPISODES, FILMS = 3, 4
MAX_SIDE = 128  # of our frames
THUMBNAIL = images.Resize(32, 32, "box")
SAME_VIEW = 0.6  # correlation of brightness; a moved object or a slight crop leaves more
GREY = 12  # levels between red and blue that lossy coding puts on a grey surface
MIN_COLOUR = 0.05  # mean levels beyond that: one red pixel in a thumbnail
REACH = 2  # steps either way at which a frame is looked for
SEARCH = 100  # steps in which the fastest is chosen
ON_TIME = 0.25  # of a step, along the way that the recording goes
CLEARLY = 0.6  # the better reading leaves at most this share of the other's error


@dataclass(frozen=True)
class Compared:
    """One stored camera in one episode."""

    camera: str
    as_stored: float  # how far its reds and blues are from ours
    exchanged: float
    lead: int | None  # None where our frames of the same steps are not to be had

    @property
    def order(self) -> str | None:
        if max(self.as_stored, self.exchanged) < MIN_COLOUR:
            return None
        if self.exchanged < CLEARLY * self.as_stored:
            return "bgr"
        return "rgb" if self.as_stored < CLEARLY * self.exchanged else None


def measure(
    runner: Runner, sample: Sequence[Sampled], cameras: Sequence[str]
) -> dict[str, list[Compared]]:
    chosen = [each for each in sample if each.observations.films and is_playable(runner, each)]
    conventions, compared = runner.benchmark.conventions, defaultdict(list)
    for number, each in enumerate(chosen[:EPISODES]):
        films = {key: film for key, film in each.observations.films.items() if film.steps}
        steps = _steps(
            each, conventions.actions, min((film.steps for film in films.values()), default=0)
        )
        stored = {key: films[key].frame(steps[len(steps) // 2]) for key in list(films)[:FILMS]}
        if stored and not number:
            side = min(max(len(frame) for frame in stored.values()), MAX_SIDE)
            known = {name: conventions.cameras[name] for name in cameras}
            runner.view = View({n: side if c.can_draw(side) else c.size for n, c in known.items()})
        ours = _draw(runner, each, steps, cameras)
        for key, frame in stored.items():
            if found := compare(frame, ours):
                compared[key].append(found)
    return compared


def _steps(each: Sampled, space: Actions, frames: int) -> range:
    """Around the step at which the arm speeds most, if we can pose it; else the first alone."""
    last = min(each.shared, frames, SEARCH) - REACH
    if last <= 2 * REACH:
        return range(1)
    speeds = space.speeds(each.actions)
    middle = max(range(2 * REACH, last), key=lambda t: speeds[t - 2 * REACH : t + REACH].min())
    return range(middle - REACH, middle + REACH + 1)


def _draw(
    runner: Runner, each: Sampled, steps: range, cameras: Sequence[str]
) -> dict[str, list[Array]]:
    drawn: dict[str, list[Array]] = {name: [] for name in cameras}
    states: list[Array] = []

    def watch(simulator: Simulator) -> None:
        if len(states) in steps:
            observation = simulator.observe()
            for name, frames in drawn.items():
                frames.append(runner.benchmark.conventions.cameras[name].frame(observation))
        states.append(simulator.state().flat)

    play(runner, each, each.actions[: max(steps[-1], 1)], watch)
    middle = steps[len(steps) // 2]
    if each.original is not None and middle:
        # Frames say something of lag only if the replay is where the recording was.
        before, recorded, after = each.original.states[middle - 1 : middle + 2]
        gap, step = states[middle] - recorded, (after - before) / 2
        if abs(gap @ step) >= ON_TIME * step @ step or gap @ gap > step @ step:
            return {name: [frames[REACH]] for name, frames in drawn.items()}
    return drawn


def compare(stored: Array, ours: Mapping[str, Sequence[Array]]) -> Compared | None:
    """`ours` has each camera's frames around the stored one's step. None if none is like it."""
    small = THUMBNAIL(stored)
    middles = {name: THUMBNAIL(frames[len(frames) // 2]) for name, frames in ours.items()}
    likeness = {
        (name, turn): _likeness(small, images.Turn(turn)(middles[name]))
        for name, turn in product(ours, images.STRIDES)
    }
    camera, turn = max(likeness, key=likeness.__getitem__)
    if likeness[camera, turn] < SAME_VIEW:
        return None
    theirs, our = _redness(small), np.sort(_redness(middles[camera]))
    distances = [float(np.abs(np.sort(sign * theirs) - our).mean()) for sign in (1, -1)]
    lead = _lead(stored, [images.Turn(turn)(frame) for frame in ours[camera]])
    return Compared(camera, distances[0], distances[1], lead)


def _brightness(frame: Array) -> Array:
    """It is the same in either order of the channels."""
    return frame.mean(axis=2)


def _likeness(first: Array, second: Array) -> float:
    a, b = (values - values.mean() for values in map(_brightness, (first, second)))
    return float((a * b).sum() / max(np.linalg.norm(a) * np.linalg.norm(b), 1.0))


def _redness(frame: Array) -> Array:
    """Of each pixel. Only its distribution is compared, so objects may lie elsewhere."""
    excess = (frame[..., 0].astype(float) - frame[..., 2]).ravel()
    return excess - np.clip(excess, -GREY, GREY)


def _lead(stored: Array, ours: Sequence[Array]) -> int | None:
    if len(ours) == 1:
        return None
    side = min(*stored.shape[:2], len(ours[0]))
    resize = images.Resize(side, side, "box")
    theirs, *frames = (_brightness(resize(frame)) for frame in (stored, *ours))
    moving = np.ptp(frames, axis=0) > GREY
    errors = np.array([np.abs(frame - theirs)[moving].sum() for frame in frames])
    best = int(errors.argmin())
    if best == REACH or errors[best] < CLEARLY * errors[REACH]:
        return best - REACH
    return None


def judge_colours(compared: Mapping[str, Sequence[Compared]], served: set[str]) -> Finding:
    """`served` has the orders in which the checkpoints' contracts serve frames."""
    evidence = {key: [asdict(each) for each in own] for key, own in compared.items()}
    orders = {key: {each.order for each in own} - {None} for key, own in compared.items()}
    swapped = ", ".join(key for key, order in orders.items() if order == {"bgr"})
    straight = ", ".join(key for key, order in orders.items() if order == {"rgb"})
    if swapped:
        seen = f"red and blue are exchanged in {swapped}, against our frames of the same task"
        if served == {"bgr"}:
            return Finding("pass", f"{seen}, as the contracts serve them", evidence=evidence)
        fix = (
            "training and evaluation see different colours; export the frames as RGB, or give "
            "`channels: bgr` in the contract of each checkpoint that was trained on them"
        )
        if "bgr" in served:  # the other checkpoints may have been trained on other data
            return warning(
                "The training frames are BGR, and some checkpoints are served RGB.",
                seen,
                fix,
                evidence=evidence,
            )
        return fault(
            "The training frames are BGR, and the policy is served RGB.",
            seen,
            fix,
            evidence=evidence,
        )
    if straight:
        return Finding("pass", f"{straight}: the colours are in our order", evidence=evidence)
    cause = "show too little red or blue" if compared else "look like none of our cameras'"
    return untested(
        "It is not known whether the training frames are RGB or BGR.",
        f"the order of the colours cannot be told, since the stored frames {cause}",
        "look at one of them, and set `channels` in the contract to match",
        evidence=evidence,
    )


def judge_lag(compared: Mapping[str, Sequence[Compared]], habits: DataHabits) -> Iterator[Finding]:
    told = {key: [c.lead for c in own if c.lead is not None] for key, own in compared.items()}
    leads = {key: own[0] for key, own in told.items() if len(own) > 1 and len(set(own)) == 1}
    if shifted := {key: lead for key, lead in leads.items() if lead}:
        key, lead = next(iter(shifted.items()))
        measure = f"in {len(told[key])} episodes a stored frame is ours of that other step"
        yield lagging(shifted, lead, measure, habits, {"leads": told})
    elif leads:
        yield Finding("pass", f"{', '.join(leads)}: each frame shows its own step", evidence=told)
    else:
        message = (
            "the lag of the frames was not checked: that needs the simulator states of episodes "
            "that replay closely, in the data or in a teacher.source with the same actions"
        )
        yield Finding("skipped", message)

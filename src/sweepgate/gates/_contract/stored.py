"""The frames that demonstrations hold, against ours at the same simulator state."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from textwrap import indent
from typing import Any

import numpy as np

from sweepgate.contracts import images
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.native import Array
from sweepgate.contracts.transform import apply
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, warning

EPISODES = 3
THUMBNAIL = images.Resize(32, 32, "bilinear")  # evens out the render size, JPEG and antialiasing
CROPS = (None, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
PLAIN: dict[str, Any] = {"orientation": "native", "channels": "rgb", "crop": None}
NEAR_TIE = 1.25  # a reading with more transforms must beat a simpler one by this factor
SAME_PICTURE = 12.0  # grey levels, root mean square; a flip leaves several times this
SAME_BRIGHTNESS = 0.05
SAME_STATE = 0.02  # metres or radians: about a pixel of the thumbnail


@dataclass(frozen=True)
class Reading:
    """What turns our frames into the stored ones."""

    fields: dict[str, Any]  # of an image's entry, where they are not the default
    brightness: float  # stored over ours
    residual: float  # grey levels that neither explains


def check_stored(context: Context) -> Iterator[Finding]:
    conventions = context.benchmark.conventions
    editor = Editor(context.checkpoint.contract, conventions, context.campaign.benchmark.cameras)
    entries = editor.images
    cameras = {image.camera for image in entries.values()}
    in_turn = sorted((n, i) for own in context.by_task.values() for n, i in enumerate(own))
    episodes = [e for _, i in in_turn if cameras & (e := context.episodes[i]).frames.keys()]
    pairs: dict[str, list[tuple[Array, Array]]] = {}
    state_gap = 0.0
    for episode in episodes[:EPISODES]:
        context.runner.go_to(episode.start)
        simulator = context.runner.simulator
        state_gap = max(
            state_gap, float(np.abs(simulator.state().flat - episode.states[0]).max(initial=0))
        )
        native = simulator.observe()
        for camera in cameras & episode.frames.keys():
            if (stored := episode.frames[camera]).shape[2:] == (3,):
                pairs.setdefault(camera, []).append(
                    (conventions.cameras[camera].frame(native), stored)
                )
    for key, image in entries.items():
        if image.camera in pairs:
            yield judge(editor, key, read(pairs[image.camera]), state_gap)


def read(pairs: Sequence[tuple[Array, Array]]) -> Reading:
    """The simplest reading that is about as good as the best. A pair is ours and the stored."""
    stored = np.array([THUMBNAIL(frame) for _, frame in pairs], float)
    readings = []
    for crop in CROPS:
        small = [THUMBNAIL(images.Crop(crop)(frame) if crop else frame) for frame, _ in pairs]
        for orientation, channels in product(images.STRIDES, ("rgb", "bgr")):
            steps: list[Any] = [images.Turn(orientation), *[images.Bgr()] * (channels == "bgr")]
            ours = np.array([apply(steps, frame) for frame in small], float)
            brightness = float(stored.mean() / max(ours.mean(), 1.0))
            residual = float(np.sqrt(np.mean((stored - brightness * ours) ** 2)))
            fields = {"orientation": orientation, "channels": channels, "crop": crop}
            changed = {name: value for name, value in fields.items() if value != PLAIN[name]}
            readings.append(Reading(changed, brightness, residual))
    best = min(reading.residual for reading in readings)
    near = [reading for reading in readings if reading.residual <= NEAR_TIE * best]
    return min(near, key=lambda reading: (len(reading.fields), reading.residual))


def judge(editor: Editor, key: str, reading: Reading, state_gap: float) -> Finding:
    """It never blocks: a training pipeline may have changed the frames after they were stored."""
    image = editor.images[key]
    evidence = {"key": key, "camera": image.camera, "state_gap": state_gap, **asdict(reading)}
    subject = f"the demonstrations' {image.camera} frames"
    if reading.residual > SAME_PICTURE:
        cause = "check the simulator's version, its assets and the camera"
        if state_gap > SAME_STATE:
            cause = f"our state is {state_gap:.2g} from the recorded one, so see `teacher_replay`"
        return warning(
            "Our frames differ from those in the demonstrations.",
            f"{subject} differ from ours at the same start by {reading.residual:.0f} grey levels, "
            "which no flip, channel order or crop explains",
            cause,
            evidence=evidence,
        )
    seen = f"{subject} are ours at the same state"
    seen += f" with {_words(reading.fields)}" if reading.fields else ""
    advice = []
    if abs(reading.brightness - 1) > SAME_BRIGHTNESS:
        shade = "darker" if reading.brightness < 1 else "brighter"
        seen += f", but {abs(reading.brightness - 1):.0%} {shade}"
        advice.append("use the simulator version and the renderer that drew them")
    if missed := {n: value for n, value in reading.fields.items() if getattr(image, n) != value}:
        evidence["yaml"] = editor.lines({("images", key, n): v for n, v in missed.items()})
        served = _words({name: getattr(image, name) for name in missed})
        seen += f". The contract serves {key} with {served}"
        advice.append(
            "if training read the frames as stored, "
            f"write under `contract:`\n{indent(evidence['yaml'], '  ')}"
        )
    if advice:
        headline = "The frames that the policy gets differ from those in the demonstrations."
        return warning(headline, seen, "; ".join(advice), evidence=evidence)
    declared = {name: getattr(image, name) for name in PLAIN if name not in reading.fields}
    if added := {name: value for name, value in declared.items() if value != PLAIN[name]}:
        seen += f"; the contract adds {_words(added)} to {key}, as training must have done"
    return Finding("pass", seen, evidence=evidence)


def _words(fields: dict[str, Any]) -> str:
    return " and ".join(f"{name} {value or 'none'}" for name, value in fields.items())

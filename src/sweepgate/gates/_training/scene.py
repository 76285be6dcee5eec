"""Our frames against those of the training data."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial, reduce
from operator import getitem

import numpy as np

from sweepgate.contracts import images
from sweepgate.contracts.native import Array, Observation, Orientation
from sweepgate.gates._training import colours
from sweepgate.gates._training.difference import Difference, paired
from sweepgate.gates._training.sample import Sample
from sweepgate.gates._training.shipped import Statistics
from sweepgate.gates._training.starts import recorded
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.moments import answers_at
from sweepgate.gates.trials import Trials
from sweepgate.rollout.actors import observe
from sweepgate.run.answers import gap

FIX = "use the scene, the assets and the renderer that drew the training data"
IMAGENET = (0.485, 0.456, 0.406)  # LeRobot often keeps this mean in the place of the data's
OTHER_MEAN = 0.1  # of the range of a channel
LEAST_EPISODES, MOST_EPISODES = 3, 8
NEARER = 2  # times, to the demonstrations' actions, that the stored frames have to bring it


def differences(
    context: Context, sample: Sample, natives: Sequence[Observation], shipped: Sequence[Statistics]
) -> Iterator[Difference]:
    resolution, known = context.evaluator.resolution, context.benchmark.conventions.cameras
    fixed = [name for name in resolution.view.cameras if not known[name].on_wrist]
    for name in fixed:
        ours = [known[name].frame(native) for native in natives]
        keys = [key for key in sample.frames if name in key]
        keys = keys or (list(sample.frames) if len(fixed) == len(sample.frames) == 1 else [])
        if not keys:
            yield from _mean_colour(name, np.mean(ours, axis=(0, 1, 2)) / 255, shipped)
        elif recolour := colours.recolouring(ours, sample.frames[keys[0]]):
            yield _other_colours(context, name, recolour)


def _other_colours(context: Context, name: str, recolour: colours.Recolour) -> Difference:
    camera, evaluator = context.benchmark.conventions.cameras[name], context.evaluator
    other = colours.recoloured(evaluator.resolution, name, camera, recolour)
    seen = (
        f"the scene is not the training data's: {recolour.changed:.0%} of the {name} frame has "
        f"another colour, most of all RGB {recolour.ours} for {recolour.theirs}"
    )
    what = "With its frames recoloured as in the data"
    recoloured = paired(what, lambda start: evaluator.play(start, GATE_SEED, other)[0])
    return Difference(
        seen, FIX, [recoloured, partial(_stored, context, name, recolour.orientation)]
    )


def _stored(context: Context, name: str, orientation: Orientation, trials: Trials) -> str | None:
    """No map of colours helps where the scene has taken an object's, so it is asked outright."""
    camera, gaps = context.benchmark.conventions.cameras[name], []
    episodes = [
        e for e in recorded(context) if name in e.frames and e.subtask.task in trials.failing
    ]
    for episode in episodes[:MOST_EPISODES]:
        context.runner.go_to(episode.start)
        ours = deepcopy(observe(context.runner.simulator, episode.subtask.instruction))
        theirs, (height, width, _) = deepcopy(ours), camera.frame(ours).shape
        frame = images.Resize(height, width, "bilinear")(
            images.Turn(orientation)(episode.frames[name])
        )
        reduce(getitem, camera.key[:-1], theirs)[camera.key[-1]] = frame
        gaps.append(
            [gap(answer, episode.actions) for answer in answers_at(context, [ours, theirs])]
        )
    if len(gaps) < LEAST_EPISODES or any(own <= stored for own, stored in gaps):
        return None
    own, stored = np.mean(gaps, axis=0)
    if own < NEARER * stored:
        return None
    return (
        f"It fails from {len(trials.lost)} of {len(trials.tally)} starts. At the starts of "
        f"{len(gaps)} demonstrations, its actions are {stored:.2f} from theirs when it is given "
        f"their frames, and {own:.2f} when it is given ours"
    )


def _mean_colour(name: str, ours: Array, shipped: Sequence[Statistics]) -> Iterator[Difference]:
    """LeRobot keeps each camera's. Which is this one may be unknown, so the nearest counts."""
    means = [
        each.figures["mean"]
        for each in shipped
        if "image" in each.name and each.size == len(ours) and "mean" in each.figures
    ]
    means = [
        mean for mean in means if not np.allclose(mean, IMAGENET, atol=1e-3) and mean.max() <= 1
    ]
    nearest = min(means, key=lambda mean: np.abs(mean - ours).max(), default=ours)
    if min(np.abs(nearest - own).max() for own in (ours, ours[::-1])) > OTHER_MEAN:
        colour, theirs = (
            tuple(np.rint(255 * each).astype(int).tolist()) for each in (ours, nearest)
        )
        seen = (
            f"the mean colour of the {name} frame is RGB {colour}, "
            f"and {theirs} in the checkpoint's statistics"
        )
        yield Difference(seen, FIX)

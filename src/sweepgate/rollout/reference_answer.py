"""What a policy answers to one fixed observation, so that two nodes can be compared."""

from functools import reduce
from operator import getitem

import numpy as np
from PIL import Image

from sweepgate.rollout.asking import ask, rows_of
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.fingerprint import THUMBNAIL, Fingerprint
from sweepgate.rollout.runner import Runner, logger

# Of the actions' size. It is applied on like hardware alone, where only a library can do this.
ANSWER_TOLERANCE = 0.05


def worth_asking(found: Fingerprint, reference: Fingerprint) -> bool:
    """Another node or other packages, with processors that should give the same answer."""
    ours, theirs = found.hardware, reference.hardware
    alike = all(ours[part] == theirs[part] for part in ("cpu", "gpu"))
    return alike and (found.node, ours) != (reference.node, theirs)


def take_answer(
    runner: Runner, evaluator: Evaluator, reference: Fingerprint, seed: int = 0
) -> list[float] | None:
    """Call it after `take_fingerprint`. None if the policy fails, as its episodes will show.

    The frames are the reference's thumbnails, enlarged, so that the renderer plays no part.
    """
    benchmark, resolution = runner.benchmark, evaluator.resolution
    native = runner.simulator.observe()
    native["instruction"] = benchmark.sequences()[0].subtasks[0].instruction
    for name, side in resolution.view.cameras.items():
        *path, key = benchmark.conventions.cameras[name].key
        small = np.array(reference.frames[name], np.uint8).reshape(THUMBNAIL, THUMBNAIL, 3)
        frame = Image.fromarray(small).resize((side, side), Image.Resampling.NEAREST)
        reduce(getitem, path, native)[key] = np.array(frame)
    try:
        output = ask(evaluator.policy, resolution.adapter().observation(native), seed)
        first: list[float] = rows_of(output, resolution, benchmark)[0].tolist()
    except (Exception, SystemExit):
        logger.exception("the policy gave no reference answer")
        evaluator.close()
        return None
    return first


def answer_refusals(found: list[float], reference: list[float]) -> list[str]:
    gap = float(np.abs(np.subtract(found, reference)).mean())
    if gap <= ANSWER_TOLERANCE * np.abs(reference).mean():
        return []
    return [
        f"on like hardware the policy's reference action is off by {gap:.2g}, so look for "
        "another version of the model's libraries"
    ]

"""How the colours of our scene differ from the training data's, and a transform that undoes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from sweepgate.contracts import images
from sweepgate.contracts.native import Array, Camera, Orientation
from sweepgate.contracts.resolve import Resolution
from sweepgate.contracts.transform import Feature

THUMBNAIL = images.Resize(64, 64, "nearest")
BIN = 16  # grey levels
LEAST_AREA = 0.01  # of a frame, that a colour has to cover: objects lie elsewhere in each
NEAR = 1.5  # bins, within which a rare colour is taken for a shade of a common one
OTHER = 16  # grey levels in some channel; JPEG and another renderer leave fewer
LEAST_CHANGED = 0.1  # of the frame


@dataclass(frozen=True, eq=False)
class Recolour:
    shifts: Array  # by the bins of red, green and blue
    changed: float  # the share of our frame that has another colour in the data
    ours: tuple[int, ...]  # the commonest such colour
    theirs: tuple[int, ...]
    orientation: Orientation  # what turns a stored frame as ours are

    def __call__(self, frame: Array) -> Array:
        shifted = frame + self.shifts[tuple(np.moveaxis(frame // BIN, -1, 0))]
        return shifted.clip(0, 255).astype(np.uint8)


def recolouring(ours: Sequence[Array], stored: Sequence[Array]) -> Recolour | None:
    """From first frames, whose medians show the scene without its objects. None if they are alike
    but for their orientation and the order of their channels, which a contract can state."""
    own, theirs = (
        np.median([*map(THUMBNAIL, each)], axis=0).astype(int) for each in (ours, stored)
    )
    turned = [images.Turn(orientation)(theirs) for orientation in images.STRIDES]
    for other in *turned, *(each[..., ::-1] for each in turned):
        if np.mean(np.abs(other - own).max(axis=-1) > OTHER) < LEAST_CHANGED:
            return None
    fits = [_fit(own, theirs, orientation) for orientation in images.STRIDES]
    best = min(fits, key=lambda fit: fit[0])[1]
    return best if best.changed >= LEAST_CHANGED else None


def _fit(own: Array, theirs: Array, orientation: Orientation) -> tuple[float, Recolour]:
    own, theirs = own.reshape(-1, 3), images.Turn(orientation)(theirs).reshape(-1, 3)
    bins, members, counts = np.unique(own // BIN, axis=0, return_inverse=True, return_counts=True)
    members = members.ravel()
    common = np.flatnonzero((counts >= LEAST_AREA * len(own)) | (counts == counts.max()))
    shifts = np.array([np.median((theirs - own)[members == n], axis=0) for n in common])
    every = np.indices((256 // BIN,) * 3).reshape(3, -1).T
    distances, nearest = scipy.spatial.KDTree(bins[common]).query(every)
    table = (shifts[nearest] * (distances <= NEAR)[:, None]).reshape(*(256 // BIN,) * 3, 3)
    areas = counts[common] * (np.abs(shifts).max(axis=1) > OTHER)
    pixels = members == common[areas.argmax()]
    colours = [
        tuple(np.median(each[pixels], axis=0).astype(int).tolist()) for each in (own, theirs)
    ]
    recolour = Recolour(table, float(areas.sum() / len(own)), colours[0], colours[1], orientation)
    return float(np.abs(recolour(own).astype(int) - theirs).mean()), recolour


def recoloured(resolution: Resolution, name: str, camera: Camera, recolour: Recolour) -> Resolution:
    """The same contract, with that camera's frames recoloured first."""
    plan, read = resolution.plan, images.ReadFrame(name, camera.key, resolution.view.cameras[name])
    features = [
        replace(each, transforms=(read, recolour, *each.transforms[1:]))
        if each.transforms[0] == read
        else each
        for each in plan.features
    ]
    if plan.native_keys and all(each.path != camera.key for each in features):
        features.append(Feature(camera.key, (read, recolour)))
    return replace(resolution, plan=replace(plan, features=tuple(features)))

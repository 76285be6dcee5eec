"""Rotation formats, to and from quaternions (x, y, z, w)."""

import math

import numpy as np
import scipy

from sweepgate.contracts.native import Array
from sweepgate.contracts.vocabulary import Format, Order

WIDTHS: dict[Format, int] = {
    "quaternion": 4,
    "axis_angle": 3,
    "euler": 3,
    "matrix": 9,
    "6d_columns": 6,
    "6d_interleaved": 6,
    "6d_rows": 6,
}
# Which elements of the flattened matrix each format holds.
SIX_D: dict[Format, list[int]] = {
    "6d_columns": [0, 3, 6, 1, 4, 7],
    "6d_interleaved": [0, 1, 3, 4, 6, 7],
    "6d_rows": [0, 1, 2, 3, 4, 5],
}


def encode(quaternion: Array, format: Format, order: Order = "xyzw") -> Array:
    """One rotation in `format`. The quaternion's sign is kept wherever the format shows it."""
    if format == "quaternion":
        return np.roll(quaternion, 1) if order == "wxyz" else quaternion
    if format == "axis_angle":
        return _axis_angle(quaternion)
    rotation = scipy.spatial.transform.Rotation.from_quat(quaternion)
    if format == "euler":
        return rotation.as_euler("xyz")
    matrix = rotation.as_matrix().ravel()
    return matrix if format == "matrix" else matrix[SIX_D[format]]


def _axis_angle(quaternion: Array) -> Array:
    """Angles run up to 2π. scipy's `as_rotvec` folds them at π, which changes what a model sees.

    The order of the operations is robosuite's, so that the bits are those of the training data.
    """
    w = np.clip(quaternion[3], -1, 1)
    sine = np.sqrt(1 - w * w)
    return quaternion[:3] * 2 * math.acos(w) / sine if sine else np.zeros(3)


def decode(
    values: Array, format: Format, order: Order = "xyzw"
) -> "scipy.spatial.transform.Rotation":
    """The rotation of each row. A network's output is made orthonormal; `ValueError` if none is."""
    values = np.array(values, dtype=float)
    if format == "quaternion":
        return scipy.spatial.transform.Rotation.from_quat(values, scalar_first=order == "wxyz")
    if format == "axis_angle":
        return scipy.spatial.transform.Rotation.from_rotvec(values)
    if format == "euler":
        return scipy.spatial.transform.Rotation.from_euler("xyz", values)
    if format == "matrix":
        return scipy.spatial.transform.Rotation.from_matrix(
            values.reshape(*values.shape[:-1], 3, 3)
        )
    if format == "6d_interleaved":
        first, second = values[..., 0::2], values[..., 1::2]
    else:
        first, second = values[..., :3], values[..., 3:]
    third = np.cross(first, second)
    if not np.linalg.norm(third, axis=-1).all():
        raise ValueError(f"a {format} rotation holds two parallel vectors, or a zero one")
    rows = np.stack([first, np.cross(third, first), third], axis=-2)
    rotation = scipy.spatial.transform.Rotation.from_matrix(
        rows / np.linalg.norm(rows, axis=-1, keepdims=True)
    )
    return rotation if format == "6d_rows" else rotation.inv()


def compose(first: Array, second: Array) -> Array:
    """The product of two quaternions. Negating `first` negates it: no sign is tidied."""
    return (
        scipy.spatial.transform.Rotation.from_quat(first)
        * scipy.spatial.transform.Rotation.from_quat(second)
    ).as_quat()

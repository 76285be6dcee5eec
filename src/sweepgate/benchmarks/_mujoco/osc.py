"""One substep of the Panda's controllers, compiled. It is imported only with robosuite loaded.

Every sum keeps robosuite's order and every matrix its memory layout, since either can change the
last bit. The linear algebra is robosuite's own compiled functions.
"""

import numba
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices

from sweepgate.contracts.native import Array

ARM = 7  # the arm's joints come first in qpos, qvel and ctrl; then come the two fingers


@numba.njit(cache=True)
def control(
    ctrl: Array,
    qpos: Array,
    qvel: Array,
    bias: Array,
    site: Array,  # the grip site's position
    axes: Array,  # and its rotation matrix
    jacobian: Array,  # (6, nv)
    inertia: Array,  # (nv, nv)
    fingers: Array,  # the gripper's command in ±1, which this advances by `squeeze`
    squeeze: float,
    goal: Array,
    goal_axes: Array,
    posture: Array,
    kp: Array,
    kd: Array,
    limits: Array,  # (nu, 2)
) -> None:
    linear, angular = np.dot(jacobian[:3], qvel), np.dot(jacobian[3:], qvel)
    force, torque = np.empty(3), np.empty(3)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        twist = axes[j, 0] * goal_axes[k, 0] - axes[k, 0] * goal_axes[j, 0]
        for axis in (1, 2):
            twist += axes[j, axis] * goal_axes[k, axis] - axes[k, axis] * goal_axes[j, axis]
        force[i] = (goal[i] - site[i]) * kp[i] - linear[i] * kd[i]
        torque[i] = 0.5 * twist * kp[3 + i] - angular[i] * kd[3 + i]

    mass, full = _by_column(inertia), _by_column(jacobian)
    _, of_force, of_torque, nullspace = opspace_matrices(
        mass, full, _by_column(jacobian[:3]), _by_column(jacobian[3:])
    )
    force, torque = np.dot(of_force, force), np.dot(of_torque, torque)
    wrench = np.empty(6)
    for i in range(3):
        wrench[i], wrench[3 + i] = force[i], torque[i]
    task = np.dot(full.T, wrench)
    rest = nullspace_torques(mass, nullspace, posture, qpos[:ARM], qvel[:ARM])
    for i in range(ARM):
        ctrl[i] = min(max(task[i] + bias[i] + rest[i], limits[i, 0]), limits[i, 1])

    for i in range(2):
        fingers[i] = min(max(fingers[i] + (2 * i - 1) * squeeze, -1.0), 1.0)
        low, high = limits[ARM + i, 0], limits[ARM + i, 1]
        ctrl[ARM + i] = 0.5 * (high + low) + 0.5 * (high - low) * fingers[i]


@numba.njit(cache=True)
def _by_column(matrix: Array) -> Array:
    """The arm's part, in Fortran order."""
    rows = min(len(matrix), ARM)
    columns = np.empty((ARM, rows))
    for i in range(rows):
        for j in range(ARM):
            columns[j, i] = matrix[i, j]
    return columns.T

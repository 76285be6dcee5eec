"""Models, actions and results in the forms that CALVIN's own harness uses."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.lazy import LazyDict
from sweepgate.benchmarks.calvin.sequences import LENGTH
from sweepgate.contracts.native import Array, Observation

if TYPE_CHECKING:
    import pyarrow as pa


class CalvinModel:
    """A model with `reset()` and `step(obs, goal)`, as a policy."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def reset(self, seed: int) -> None:
        self.model.reset()

    def act(self, observation: Observation) -> Any:
        # `dict.items` hands over the frames without drawing them.
        items = dict.items(observation) if isinstance(observation, dict) else observation.items()
        obs = LazyDict(items)
        return self.model.step(obs, obs.pop("instruction"))

    def close(self) -> None:
        if hasattr(self.model, "close"):
            self.model.close()


def absolute_rows(output: Any) -> Array | None:
    """One `(position, orientation, gripper)` or a list of them as rows; None for anything else."""
    if _is_pose(output):
        return np.array([_row(*output)])
    if isinstance(output, (list, tuple)) and output and all(map(_is_pose, output)):
        return np.array([_row(*pose) for pose in output])
    return None


def _is_pose(value: Any) -> bool:
    """Three parts, the first of which is three numbers. A chunk of three has longer rows."""
    if not isinstance(value, (list, tuple)) or len(value) != 3:
        return False
    position = value[0]
    is_triple = hasattr(position, "__len__") and len(position) == 3
    return is_triple and np.ndim(position[0]) == 0


def _row(position: Any, orientation: Any, gripper: Any) -> Array:
    if np.shape(orientation) not in ((3,), (4,)) or np.size(gripper) != 1:
        raise ValueError("an absolute action is (position, Euler angles or quaternion, gripper)")
    if len(orientation) == 4:
        from scipy.spatial.transform import Rotation

        orientation = Rotation.from_quat(np.array(orientation, float)).as_euler("xyz")
    return np.concatenate([position, orientation, np.ravel(gripper)], dtype=float)


def results_files(rollouts: pa.Table) -> dict[str, str]:
    """`results.json`, with a checkpoint for an epoch. Several suites get a file each."""
    episodes: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    key = ["suite", "checkpoint", "seed", "sequence"]
    for row in rollouts.to_pylist():
        if row["variant"] == "nominal":
            episodes[tuple(row[name] for name in key)].append(row)
    suites: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for (suite, checkpoint, *_), rows in episodes.items():
        checkpoints = suites[suite]
        if all(row["outcome"] != "error" for row in rows):
            checkpoints[checkpoint].append(rows)
    return {
        "results.json" if len(suites) == 1 else f"results_{suite}.json": json.dumps(
            {name: _epoch(played) for name, played in checkpoints.items()}, indent=1
        )
        for suite, checkpoints in suites.items()
    }


def _epoch(episodes: list[list[dict[str, Any]]]) -> dict[str, Any]:
    scores = np.array([sum(row["outcome"] == "success" for row in rows) for rows in episodes])
    tasks: dict[str, dict[str, int]] = defaultdict(lambda: {"success": 0, "total": 0})
    for rows in episodes:
        for row in rows:
            tasks[row["task"]]["success"] += row["outcome"] == "success"
            tasks[row["task"]]["total"] += 1
    return {
        "avg_seq_len": scores.mean(),
        "chain_sr": {k: (scores >= k).mean() for k in range(1, LENGTH + 1)},
        "task_info": dict(sorted(tasks.items())),
    }

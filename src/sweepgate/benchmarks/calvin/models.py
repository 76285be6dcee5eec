"""Models, actions and results in the forms that CALVIN's own harness uses."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.lazy import LazyDict
from sweepgate.benchmarks.calvin.sequences import LENGTH
from sweepgate.contracts.native import Array, Observation

if TYPE_CHECKING:
    import pyarrow as pa

COUNTED = ["seed", "sequence", "task", "outcome"]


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
    import pyarrow.compute as pc

    suites: dict[str, dict[str, Any]] = defaultdict(dict)
    rollouts = rollouts.select(["suite", "checkpoint", "variant", *COUNTED])
    nominal = pc.field("variant") == "nominal"
    pairs = rollouts.group_by(["suite", "checkpoint"], use_threads=False).aggregate([])
    for suite, name in zip(pairs["suite"].to_pylist(), pairs["checkpoint"].to_pylist()):
        own = nominal & (pc.field("suite") == suite) & (pc.field("checkpoint") == name)
        suites[suite].update((name, epoch) for epoch in _epoch(rollouts.filter(own)))
    return {
        "results.json" if len(suites) == 1 else f"results_{suite}.json": json.dumps(
            epochs, indent=1
        )
        for suite, epochs in suites.items()
    }


def _epoch(rollouts: pa.Table) -> Iterator[dict[str, Any]]:
    """Of the episodes without an error, if there are any."""
    rows = rollouts.select(COUNTED).to_pandas(strings_to_categorical=True)
    rows = rows.assign(won=rows["outcome"] == "success", error=rows["outcome"] == "error")
    rows = rows[~rows.groupby(["seed", "sequence"])["error"].transform("any")]
    scores = rows.groupby(["seed", "sequence"])["won"].sum().to_numpy()
    tasks = rows.groupby("task", observed=True)["won"].agg(success="sum", total="size")
    if len(scores):
        yield {
            "avg_seq_len": scores.mean(),
            "chain_sr": {k: (scores >= k).mean() for k in range(1, LENGTH + 1)},
            "task_info": dict(sorted(tasks.to_dict("index").items())),
        }

"""Rollouts that no simulator ran, for what only reads tables."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.base.tables import ROLLOUTS


def invent(rates, tasks=("lift",), sequences=20, subtasks=1, suite="S", variant="nominal"):
    """Rollouts, as a DataFrame, of checkpoints that succeed at about these rates."""
    random, parts = np.random.default_rng(0), []
    sequence, subtask = np.indices((sequences, subtasks))
    task = (sequence + subtask) % len(tasks)
    hardness = np.linspace(1, 3, len(tasks))[task]
    for name, rate in rates.items():
        won = random.random(task.shape) < rate**hardness
        tried = np.cumsum(~won, axis=1) - ~won == 0
        rows = {"sequence": sequence, "subtask": subtask, "task": np.array(tasks)[task]}
        rows["outcome"] = np.where(won, "success", "failure")
        rows = pd.DataFrame({key: values[tried] for key, values in rows.items()})
        parts.append(rows.assign(checkpoint=name))
    constant = {"seed": 0, "suite": suite, "variant": variant, "subtasks": subtasks}
    return pd.concat(parts, ignore_index=True).assign(**constant, trace_digest="t")


def as_table(frame):
    frame = frame.assign(**{name: None for name in ROLLOUTS.names if name not in frame})
    return pa.Table.from_pandas(frame[ROLLOUTS.names], ROLLOUTS, preserve_index=False)

"""Rollout tables made from arrays of outcomes."""

import numpy as np
import pyarrow as pa
import pytest


def _rollouts(lengths, subtasks=1, tasks=1, errors=None, same_traces=False, suite="S"):
    """`lengths` is {checkpoint: (seeds, sequences) subtasks solved}; `errors` marks, in the same
    form, the episodes whose last rollout is an error."""
    rows = []
    for name, solved in lengths.items():
        solved = np.atleast_2d(solved)
        broken = np.broadcast_to((errors or {}).get(name, False), solved.shape)
        for (seed, sequence), length in np.ndenumerate(solved.astype(int)):
            last = min(length, subtasks - 1)
            for subtask in range(last + 1):
                outcome = "success" if subtask < length else "failure"
                task = f"t{(sequence + subtask) % tasks}"
                rows.append(
                    {
                        "checkpoint": name,
                        "seed": seed,
                        "suite": suite,
                        "sequence": sequence,
                        "variant": "nominal",
                        "subtask": subtask,
                        "subtasks": subtasks,
                        "task": task,
                        "instruction": f"do {task}",
                        "outcome": "error"
                        if subtask == last and broken[seed, sequence]
                        else outcome,
                        "earlier_errors": 0,
                        "uncertain": False,
                        "start_digest": f"{suite}{sequence}/{subtask}",
                        "trace_digest": f"{name}/{sequence}/{subtask}/{same_traces or seed}",
                    }
                )
    return pa.Table.from_pylist(rows)


@pytest.fixture
def rollouts():
    return _rollouts

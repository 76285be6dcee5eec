"""What is kept of a rollout."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import msgpack
import numpy as np

from sweepgate.benchmarks.base import Progress, Subtask
from sweepgate.contracts.native import Chunk

# `completed`: it was played to its end, and the benchmark has no verdict on success.
Outcome = Literal["success", "failure", "completed", "error"]


@dataclass(frozen=True)
class Rollout:
    subtask: Subtask
    outcome: Outcome
    steps: int = 0
    chunks: tuple[Chunk, ...] = ()  # as executed: one for each query that was answered
    completion: int | None = None  # the number of steps after which the task was first solved
    start_digest: str | None = None
    trace_digest: str | None = None
    error: str | None = None
    killed: bool = False  # the error is that a process got SIGKILL
    began: bool = True  # or the error came first, as from a load, and says nothing of the outcome
    seconds: float = 0.0
    progress: Progress = field(default_factory=Progress)  # at its end
    smoothness: float | None = None
    jerk: float | None = None
    reward: float | None = None  # summed over its steps, where the simulator gives any


def pack_chunks(chunks: Iterable[Chunk]) -> bytes:
    """Actions with their exact bits and float type, on which an exact replay depends."""
    packed: bytes = msgpack.packb(
        [(c.actions.dtype.str, c.actions.shape, c.actions.tobytes(), c.absolute) for c in chunks]
    )
    return packed


def unpack_chunks(packed: bytes) -> list[Chunk]:
    return [
        Chunk(np.frombuffer(data, dtype).reshape(shape), absolute)
        for dtype, shape, data, absolute in msgpack.unpackb(packed)
    ]

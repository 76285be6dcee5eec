"""Asking a policy about one observation, outside a rollout."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.base import Benchmark
from sweepgate.contracts.adapter import Adapter
from sweepgate.contracts.native import Array, Chunk, Observation
from sweepgate.contracts.resolve import Resolution
from sweepgate.policies.base import Policy
from sweepgate.rollout.workers import heartbeat


class NoAnswer(Exception):
    """The policy does not load, or raises under its own contract."""


@dataclass(frozen=True)
class PolicyProbe:
    """A policy under one contract. Each observation is the simulator's own, with an instruction."""

    policy: Policy
    resolution: Resolution
    benchmark: Benchmark

    def served(self, native: Observation) -> Observation:
        """As the contract serves it. It is a copy, which the policy may write to."""
        return served_by(self.resolution.adapter(), native)

    def output(self, native: Observation, seed: int) -> Any:
        """The first answer of a rollout. It is a copy, since a policy may answer in one buffer."""
        heartbeat()
        served = self.served(native)
        self.policy.reset(seed)
        return deepcopy(self.policy.act(served))

    def chunk(self, output: Any) -> Chunk:
        """What the simulator would execute."""
        chunk = self.resolution.adapter().chunk(output, self.benchmark.chunk)
        self.benchmark.check(chunk)
        return chunk

    def actions(self, native: Observation, seed: int) -> Array:
        return self.chunk(self.output(native, seed)).actions.astype(float)


def served_by(adapter: Adapter, native: Observation) -> LazyDict:
    return adapter.observation(_copy(native))


def _copy(native: Observation) -> LazyDict:
    """A frame is drawn at most once for all copies, and only if one of them is read."""

    def read(key: str) -> Any:
        return _copy(native[key]) if isinstance(native[key], Mapping) else deepcopy(native[key])

    stored = dict.items(native) if isinstance(native, dict) else native.items()
    return LazyDict(
        {key: Later(partial(read, key)) if isinstance(v, Later) else read(key) for key, v in stored}
    )

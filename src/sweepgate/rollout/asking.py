"""Asking a policy about one observation, outside a rollout."""

from copy import deepcopy
from typing import Any

from sweepgate.benchmarks.base import Benchmark
from sweepgate.contracts.native import Array, Observation
from sweepgate.contracts.resolve import Resolution
from sweepgate.policies.base import Policy
from sweepgate.rollout.workers import heartbeat


class NoAnswer(Exception):
    """The policy does not load, or raises under its own contract."""


def ask(policy: Policy, observation: Observation, seed: int) -> Any:
    """The first answer of a rollout. It is a copy, since a policy may answer in one buffer."""
    heartbeat()
    policy.reset(seed)
    return deepcopy(policy.act(observation))


def rows_of(output: Any, resolution: Resolution, benchmark: Benchmark) -> Array:
    """The actions that the simulator would execute."""
    chunk = resolution.adapter().chunk(output, benchmark.chunk)
    benchmark.check(chunk)
    return chunk.actions.astype(float)

"""A policy, as sweepgate sees it. Users' classes need not import this."""

from typing import Any, Protocol

from sweepgate.contracts.native import Observation


class Policy(Protocol):
    """It may also have `act_batch(observations)`, if it is stateless, and `close()`."""

    def reset(self, seed: int) -> None:
        """Called before each rollout."""

    def act(self, observation: Observation) -> Any:
        """One action `(dim,)`, or a chunk `(steps, dim)`."""

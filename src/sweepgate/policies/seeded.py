"""What a user's `load` returned, as a policy."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import Observation
from sweepgate.policies.base import Policy

logger = logging.getLogger(__name__)


class Seeded:
    """Seeds the global generators where the model lives, before the model's own `reset`."""

    def __init__(self, model: Any, seed_globals: Callable[[int], None]) -> None:
        self.model, self.seed_globals = model, seed_globals
        if callable(getattr(model, "act_batch", None)):
            self.act_batch = model.act_batch

    def reset(self, seed: int) -> None:
        self.seed_globals(seed)
        if hasattr(self.model, "reset"):
            self.model.reset(seed)

    def act(self, observation: Observation) -> Any:
        return self.model.act(observation)


@contextmanager
def seeded(model: Any, seed_globals: Callable[[int], None], reference: str) -> Iterator[Policy]:
    """Check that `model` is a policy, and call its `close`, if it has one, after the block."""
    if not callable(getattr(model, "act", None)):
        seen = "None" if model is None else "an object with no method `act`"
        raise SweepgateError(
            f"policy: {reference} returned {seen}; it should return an object whose "
            "`act(observation)` gives one action or a chunk"
        )
    try:
        yield Seeded(model, seed_globals)
    finally:
        try:
            getattr(model, "close", lambda: None)()
        except Exception as error:  # it must neither hide an earlier error nor cost the results
            logger.warning("%s did not close: %s", reference, error)

"""What a user's `load` returned, as a policy."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.recording.sweepgate_recorder import Notes, recording
from sweepgate.contracts.native import Observation
from sweepgate.policies.base import Policy

logger = logging.getLogger(__name__)


class Seeded:
    """Seeds the global generators where the model lives, before the model's own `reset`."""

    def __init__(
        self, model: Any, seed_globals: Callable[[int], None], notes: Notes | None
    ) -> None:
        self.model, self.seed_globals, self._notes = model, seed_globals, notes
        if callable(getattr(model, "act_batch", None)):
            self.act_batch = partial(self._call, model.act_batch)

    def reset(self, seed: int) -> None:
        self.seed_globals(seed)
        if hasattr(self.model, "reset"):
            self._call(self.model.reset, seed)

    def act(self, observation: Observation) -> Any:
        return self._call(self.model.act, observation)

    def _call(self, method: Callable[[Any], Any], argument: Any) -> Any:
        with recording(self._notes):
            return method(argument)


@contextmanager
def seeded(
    model: Any, seed_globals: Callable[[int], None], reference: str, notes: Notes | None = None
) -> Iterator[Policy]:
    """Check that `model` is a policy, and call its `close`, if it has one, after the block.

    `notes` get what a model in this process uses.
    """
    if not callable(getattr(model, "act", None)):
        seen = "None" if model is None else "an object with no method `act`"
        raise SweepgateError(
            f"policy: {reference} returned {seen}; it should return an object whose "
            "`act(observation)` gives one action or a chunk"
        )
    try:
        yield Seeded(model, seed_globals, notes)
    finally:
        try:
            with recording(notes):
                getattr(model, "close", lambda: None)()
        except Exception as error:  # it must neither hide an earlier error nor cost the results
            logger.warning("%s did not close: %s", reference, error)

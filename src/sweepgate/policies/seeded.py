"""What a user's `load` returned, as a policy."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.recording.sweepgate_recorder import Notes, recording
from sweepgate.contracts.native import Observation
from sweepgate.policies.base import Policy

logger = logging.getLogger(__name__)


class ModelCall:
    """The block is a call into a model of this process, which keeps its own working directory."""

    def __init__(self, notes: Notes | None = None) -> None:
        self._notes, self._folder = notes, os.getcwd()  # noqa: PTH109

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with chdir(self._folder), recording(self._notes):
            try:
                yield
            finally:
                self._folder = os.getcwd()  # noqa: PTH109


class Seeded:
    """Seeds the global generators where the model lives, before the model's own `reset`."""

    def __init__(
        self, model: Any, seed_globals: Callable[[int], None], model_call: ModelCall
    ) -> None:
        self.model, self.seed_globals, self._model_call = model, seed_globals, model_call
        if callable(getattr(model, "act_batch", None)):
            self.act_batch = partial(self._call, model.act_batch)

    def reset(self, seed: int) -> None:
        self.seed_globals(seed)
        if hasattr(self.model, "reset"):
            self._call(self.model.reset, seed)

    def act(self, observation: Observation) -> Any:
        return self._call(self.model.act, observation)

    def _call(self, method: Callable[[Any], Any], argument: Any) -> Any:
        with self._model_call():
            return method(argument)


@contextmanager
def seeded(
    model: Any,
    seed_globals: Callable[[int], None],
    reference: str,
    model_call: ModelCall | None = None,
) -> Iterator[Policy]:
    """Check that `model` is a policy, and call its `close`, if it has one, after the block."""
    model_call = model_call or ModelCall()
    if not callable(getattr(model, "act", None)):
        seen = "None" if model is None else "an object with no method `act`"
        raise SweepgateError(
            f"policy: {reference} returned {seen}; it should return an object whose "
            "`act(observation)` gives one action or a chunk"
        )
    try:
        yield Seeded(model, seed_globals, model_call)
    finally:
        try:
            with model_call():
                getattr(model, "close", lambda: None)()
        except Exception as error:  # it must neither hide an earlier error nor cost the results
            logger.warning("%s did not close: %s", reference, error)

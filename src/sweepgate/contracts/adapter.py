"""Running a resolved contract: observations on their way in, actions on their way out."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.contracts.images import ReadFrame
from sweepgate.contracts.native import Array, Chunk, Observation
from sweepgate.contracts.transform import Feature, Transform, apply
from sweepgate.contracts.vocabulary import Action


@dataclass(frozen=True)
class Plan:
    """All that an adapter does. The default does nothing."""

    features: tuple[Feature, ...] = ()
    native_keys: bool = True
    instruction: str = "instruction"
    action: Action | None = None
    action_widths: Mapping[str, int] = field(default_factory=dict)  # in the policy's rows
    action_transforms: tuple[Transform, ...] = ()
    poses: bool = False  # the policy gives target poses where the simulator takes displacements


class Adapter:
    """Translates between the simulator and a policy for the length of one rollout."""

    def __init__(self, plan: Plan | None = None) -> None:
        self._plan = plan or Plan()
        self._past: dict[str, deque[Array]] = {}

    def observation(self, native: LazyDict) -> LazyDict:
        """What the policy is shown. `native` holds `instruction` too."""
        plan = self._plan
        if plan.native_keys and not plan.features and plan.instruction == "instruction":
            return native
        served = _lazy_copy(native) if plan.native_keys else LazyDict()
        served.pop("instruction", None)
        for feature in plan.features:
            level = served
            *above, last = _place(feature, native) if plan.native_keys else feature.path
            for key in above:
                level[key] = _lazy_copy(level[key])
                level = level[key]
            level[last] = self._value(feature, native)
        served[plan.instruction] = native["instruction"]
        return served

    def _value(self, feature: Feature, native: Observation) -> Array | Later:
        def compute() -> Array:
            value = np.array(apply(feature.transforms, native), order="C")
            return value[None] if feature.history else value

        if (feature.history or 1) == 1:
            return Later(compute) if isinstance(feature.transforms[0], ReadFrame) else compute()
        # A frame cannot be drawn once the simulator has moved on, so a history is never lazy.
        assert feature.history
        latest = compute()
        past = self._past.setdefault(feature.key, deque([latest] * feature.history))
        past.popleft()
        past.append(latest)
        return np.concatenate(past)

    def rows(self, output: Any, parse: Callable[[Any], Chunk]) -> Chunk:
        """The output as rows, before any transform."""
        keys = self._plan.action and self._plan.action.keys
        return parse(_join(output, keys) if keys and isinstance(output, Mapping) else output)

    def chunk(self, output: Any, parse: Callable[[Any], Chunk]) -> Chunk:
        """What the simulator executes. `parse` is the benchmark's reading of a native output.

        Raises `ValueError` for an output that is not what the contract declares.
        """
        action, widths = self._plan.action, self._plan.action_widths
        if action is None:
            return parse(output)
        chunk = self.rows(output, parse)
        rows, width = chunk.actions, sum(widths.values())
        if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
            parts = ", ".join(f"{name} ({widths[name]})" for name in action.layout or widths)
            raise ValueError(
                f"the actions have shape {rows.shape}; the contract expects ({width},) or "
                f"(steps, {width}), for {parts}"
                + ": check action.rotation"
                * any(name.endswith("rotation") for name in widths)
            )
        if not np.isfinite(
            rows[action.skip :][: action.execute]
        ).all():  # binarising would hide them
            raise ValueError("the actions hold NaN or infinity")
        if chunk.absolute and action.mode != "absolute" and _reads_displacements(action):
            raise ValueError("the policy returned a target pose: set action.mode to absolute")
        absolute = chunk.absolute or self._plan.poses
        return Chunk(apply(self._plan.action_transforms, rows), absolute)


def _place(feature: Feature, native: Observation) -> tuple[str, ...]:
    """A state entry named as one of the simulator's nested keys takes that key's place."""
    names, level = feature.key.split("/"), native
    for name in names[:-1]:
        if not isinstance(level := level.get(name), Mapping):  # type: ignore[assignment]
            return feature.path
    return tuple(names) if names[-1] in level else feature.path


def _reads_displacements(action: Action) -> bool:
    return bool(action.mode or action.scale or action.rotation)


def _lazy_copy(mapping: Observation) -> LazyDict:
    """The original stays whole, since a swapped camera has yet to be read from it."""
    return LazyDict({key: Later(partial(mapping.__getitem__, key)) for key in mapping})


def _join(output: Mapping[str, Any], keys: list[str]) -> Array:
    """Entries are `(width,)` for one action or `(steps, width)`, perhaps in a batch of one."""
    if missing := [key for key in keys if key not in output]:
        raise ValueError(f"the output lacks {missing}; it has {list(output)}: check action.keys")
    rows = np.concatenate([np.atleast_1d(output[key]) for key in keys], axis=-1)
    return rows[0] if rows.ndim == 3 and len(rows) == 1 else rows

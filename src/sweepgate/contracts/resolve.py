"""Resolving a contract against a benchmark, before any simulation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sweepgate.base.lazy import LazyDict
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import Chunk, Conventions, View


class Adapter:
    """Translates between the simulator and a policy for the length of one rollout."""

    def observation(self, native: LazyDict) -> LazyDict:
        """What the policy is shown. `native` holds `instruction` too."""
        return native

    def chunk(self, output: Any, parse: Callable[[Any], Chunk]) -> Chunk:
        """What the simulator executes. `parse` is the benchmark's reading of a native output."""
        return parse(output)


@dataclass(frozen=True)
class Resolution:
    status: Literal["direct", "adapted", "refused"]
    view: View
    transforms: tuple[str, ...] = ()  # in words, for the record
    reasons: tuple[str, ...] = ()  # why it is refused
    max_steps: int | None = None
    every_step: bool = False  # the adapter keeps a history, so it must see each step's observation

    def adapter(self) -> Adapter:
        return Adapter()


def resolve(
    contract: Contract | None, conventions: Conventions, cameras: Sequence[str] | None
) -> Resolution:
    """`cameras` is the campaign's `benchmark.cameras`."""
    names = conventions.default_cameras if cameras is None else cameras
    sizes = {name: conventions.cameras[name].size for name in names}
    return Resolution("direct", View(sizes, depth=None))

"""What the gates have established, and all that the sweep reads of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict

from sweepgate.base.model import Strict
from sweepgate.rollout.fingerprint import Fingerprint

JOB_START_SECONDS = 15  # the scheduler, imports, the simulator and the node's check


@dataclass(frozen=True)
class Cost:
    """As measured on one core."""

    load_seconds: float
    episode_seconds: float

    @property
    def start_seconds(self) -> float:
        return JOB_START_SECONDS + self.load_seconds

    def work(self, episodes: int, cores: int) -> float:
        return math.ceil(episodes / cores) * self.episode_seconds


@dataclass(frozen=True)
class Machine:
    """Where and when a checkpoint's gates ran."""

    run: str = ""
    site: str | None = None  # None unless a head process started the gates
    renderer: str | None = None  # that of every episode that counts


class Clearance(Strict):
    """A finding sets the fields that it has shown. Each default is what holds if none has."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    isolate: bool = False  # each episode needs a new simulator
    reset_tested_in_contact: bool = False  # with episodes that are known to touch the objects
    fast: bool | None = None  # whether the fast path gives the stock one's bits
    batch: bool = False  # `act_batch` answers as `act` does, so a job loads one model
    stateless: bool = False  # its model may be in another process than the simulator
    simulators: int | None = None  # as many as ran at once with their models
    reads_weights: bool | None = None  # it acts otherwise, or fails, with an empty file for them
    weak: bool = False  # it rarely succeeds, and so says little of its series' conventions
    out_of_time: float | None = None  # the budget, in minutes, within which a gate did not finish
    episodes_repeat: bool = False  # a start and a seed give the same actions again
    ignores_seed: bool = False  # and so does that start with another seed
    answers_repeat: bool = False  # to the bit
    batches_differ: bool = False  # by which queries share one
    cost: Cost | None = None
    floors: dict[str, float] = {}  # by suite, the lowest plausible success rate of a first subtask
    fingerprint: Fingerprint | None = None
    machine: Machine = Machine()
    videos: list[dict[str, Any]] = []  # for the report

    @property
    def repeats(self) -> bool:
        """Whether the policy's seed fixes an episode of the sweep."""
        return self.episodes_repeat and self.answers_repeat and not self.batches_differ

    def joined(self, others: Iterable["Clearance"]) -> "Clearance":
        shown = {n: v for other in others for n, v in other if v != getattr(NOTHING, n)}
        return self.model_copy(update=shown)


NOTHING = Clearance()

"""A difference from the training data, and the control that shows what it costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sweepgate.benchmarks import base
from sweepgate.gates.trials import Trials
from sweepgate.rollout.record import Rollout

Control = Callable[[Trials], str | None]  # how the score returns without the difference, if it does


@dataclass(frozen=True)
class Difference:
    seen: str
    fix: str
    controls: Sequence[Control] = ()


def paired(what: str, play: Callable[[base.Sequence], Rollout], task: str | None = None) -> Control:
    """`play` gives a rollout without the difference. By default, on the tasks that fail."""

    def control(trials: Trials) -> str | None:
        test = trials.confirm([task] if task else trials.failing, play)
        return f"{what}, it succeeds {test.score} from the same starts" if test.confirmed else None

    return control

"""Checkpoints that are evaluated on some suites only, and models that join them."""

import copy
from collections.abc import Collection
from typing import TypeVar

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import Campaign

Own = TypeVar("Own", bound=Benchmark)


def suites_of(benchmark: Benchmark) -> list[str]:
    return list(dict.fromkeys(sequence.suite for sequence in benchmark.sequences()))


def limited(benchmark: Own, suites: Collection[str]) -> Own:
    """The same adapter, which lists only these suites' sequences."""

    def own(sequences: list[Sequence]) -> list[Sequence]:
        return [sequence for sequence in sequences if sequence.suite in suites]

    listed, view = own(benchmark.sequences()), copy.copy(benchmark)
    vars(view).update(
        sequences=listed.copy, official_sequences=lambda: own(benchmark.official_sequences())
    )
    return view


def check_suites(campaign: Campaign, benchmark: Benchmark) -> None:
    """A cell of the paper's table holds one checkpoint's score, or that of a glob's best."""
    known, taken = suites_of(benchmark), dict[tuple[str, str], str]()
    globs = {name: one.glob for name, one in campaign.checkpoints.items()}
    for name, checkpoint in campaign.checkpoints.items():
        model = checkpoint.model or name
        for suite in checkpoint.suites or known:
            if suite not in known:
                raise SweepgateError(
                    f"checkpoints.{name}.suites: the benchmark is not run on '{suite}'; "
                    f"{nearest(suite, known)}"
                )
            other = taken.setdefault((model, suite), name)
            if other != name and not (checkpoint.glob and checkpoint.glob == globs[other]):
                raise SweepgateError(
                    f"checkpoints: {other} and {name} are both the model '{model}' on {suite}, and "
                    "its row has room for one score. Give each its own `suites`, or another `model`"
                )

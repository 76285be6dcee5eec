"""The episodes that every side plays: the scripted teacher's, recorded once and played back."""

import os
from dataclasses import dataclass, replace

import numpy as np

from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Benchmark, Sequence, Subtask
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import Array
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

CHUNK = 8
MARGIN = 4  # steps before the teacher's success at which an episode is cut, so that none ends early
# CALVIN's whole chain is played as one subtask, which no official start allows.
NEVER_DONE = Subtask("unstack_block", "remove the stacked block")


@dataclass(frozen=True)
class Work:
    """The last sequence is only reset, so that each episode is measured with one reset."""

    settings: BenchmarkSettings
    sequences: list[Sequence]
    actions: list[Array]

    @property
    def cameras(self) -> list[str]:
        return self.settings.cameras or []


def settings_of(name: str, cameras: list[str]) -> BenchmarkSettings:
    root = os.environ["LIBERO_ASSETS"] if name == "libero" else None
    suites = ["Lift"] if name == "robosuite" else None
    return BenchmarkSettings(name=name, suites=suites, cameras=cameras, root=root, renderer="egl")


def record(settings: BenchmarkSettings, episodes: int, steps: int) -> Work:
    """Up to `steps` of each episode, as float32 values, which vla-eval's server sends."""
    benchmark = load_benchmark(settings)
    sequences = first_sequences(benchmark, episodes + 1)
    blind = resolve(None, benchmark.conventions, [])
    actions = []
    with Runner(benchmark) as runner:
        for sequence in sequences[:-1]:
            rollouts = runner.evaluate(benchmark.teacher(), blind, sequence)
            rows = np.concatenate([chunk.actions for each in rollouts for chunk in each.chunks])
            actions.append(rows[: min(len(rows) - MARGIN, steps) // CHUNK * CHUNK].astype("f4"))
    if settings.name == "calvin":
        sequences = [replace(sequence, subtasks=(NEVER_DONE,)) for sequence in sequences]
    else:  # vla-eval hands MuJoCo Python floats, and CALVIN a float32 tensor
        actions = [rows.astype(float) for rows in actions]
    return Work(settings, sequences, [*actions, actions[0]])


def first_sequences(benchmark: Benchmark, count: int) -> list[Sequence]:
    """On LIBERO, of one task: the other sides would build a new environment for the next."""
    stride = len(getattr(benchmark, "tasks", [None]))
    return benchmark.sequences()[::stride][:count]

"""What diagnostics cost, in CPU time: the share of a rollout, and the analysis of a large sweep.

Usage: python perf/diagnostics_cost.py [robosuite] [calvin] [libero] [analysis]
"""

import sys
import time

import numpy as np
import pyarrow as pa

from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.summary import summarize
from sweepgate.base.tables import ROLLOUTS
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Progress
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.behaviour import smoothness
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.variants import INSTRUCTION, LEVELS, NOMINAL

SUITES = {"robosuite": ["Stack"], "calvin": ["D"], "libero": ["libero_spatial"]}
EPISODES = 3
CHECKPOINTS, SEQUENCES, TASKS = 25, 2500, 50
STAGES = ["reach", "grasp", "align", "place"]


def share_of_a_rollout(name: str) -> None:
    """Against the bare replay of the teacher's actions: no policy, no frame, no reset."""
    benchmark = load_benchmark(BenchmarkSettings(name=name, suites=SUITES[name], cameras=[]))
    blind, added, whole = resolve(None, benchmark.conventions, []), 0.0, 0.0
    with Runner(benchmark) as runner:
        runner.view = blind.view  # a later change of view would replace the simulator
        progress = runner.simulator.progress

        def timed() -> Progress:
            nonlocal added
            began = time.process_time()
            found = progress()
            added += time.process_time() - began
            return found

        for sequence in benchmark.sequences()[:EPISODES]:
            runner.simulator.progress = progress  # type: ignore[method-assign]
            rollouts = runner.evaluate(benchmark.teacher(), blind, sequence)  # type: ignore[arg-type]
            runner.simulator.progress = timed  # type: ignore[method-assign]
            runner.go_to(sequence)
            for rollout in rollouts:
                began = time.process_time()
                runner.attempt(rollout.subtask, Playback([rollout.chunks]), rollout.steps)
                ended = time.process_time()
                smoothness(rollout.chunks, benchmark.conventions.actions)
                added, whole = added + time.process_time() - ended, whole + ended - began
    print(f"{name}: stages and smoothness are {added / whole:.1%} of a replayed rollout")


def analysis() -> None:
    variants = np.array([NOMINAL, *LEVELS, INSTRUCTION])
    checkpoint, variant, sequence = np.indices((CHECKPOINTS, len(variants), SEQUENCES))
    count, places = sequence.size, np.arange(len(STAGES))
    far = np.minimum(np.random.default_rng(0).integers(0, 7, count), len(STAGES))

    def lists(values: np.ndarray) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), len(STAGES))

    columns = {
        "checkpoint": checkpoint.ravel(),
        "seed": np.zeros(count, int),
        "suite": np.zeros(count, int),
        "sequence": sequence.ravel(),
        "variant": variants[variant.ravel()],
        "subtask": np.zeros(count, int),
        "subtasks": np.ones(count, int),
        "task": sequence.ravel() % TASKS,
        "outcome": np.where(far == len(STAGES), "success", "failure"),
        "stages": lists(np.tile(STAGES, count)),
        "reached": lists(places < far[:, None]),
        "due": lists(places <= far[:, None]),
        "stopped_at": pa.array([*STAGES, None]).take(far),
        "coarse": far > 0,
        "old_task": far == 0,
        "smoothness": 0.7 + far / 100,
        "jerk": far / 10,
    }
    arrays = [pa.array(columns.get(f.name, pa.nulls(count))).cast(f.type) for f in ROLLOUTS]
    rollouts, began = pa.table(arrays, schema=ROLLOUTS), time.process_time()
    diagnoses = diagnose(rollouts, summarize(rollouts, stages=True))
    seconds = time.process_time() - began
    print(f"{count:,} rollouts: summary and {len(diagnoses)} diagnoses in {seconds:.1f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or [*SUITES, "analysis"]:
        analysis() if part == "analysis" else share_of_a_rollout(part)

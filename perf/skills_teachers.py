"""How often the scripted teacher solves each task of the skills benchmark, and doing nothing does.

python perf/skills_teachers.py [--starts 20] [--idle 1] [--tasks FILE] [SUITE ...]
"""

import argparse
import time
from statistics import median

import numpy as np

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.replay import replay
from sweepgate.rollout.runner import Runner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*")
    parser.add_argument("--starts", type=int, default=20)
    parser.add_argument("--idle", type=int, default=1, help="starts at which to do nothing")
    parser.add_argument("--tasks", help="a file of your own tasks")
    asked = parser.parse_args()
    settings = BenchmarkSettings(
        name="skills",
        suites=asked.suites or None,
        sequences=asked.starts,
        options={"tasks": asked.tasks},
    )
    benchmark = load_benchmark(settings)
    teacher, blind = benchmark.teacher(), resolve(None, benchmark.conventions, cameras=[])
    assert teacher is not None
    with Runner(benchmark) as runner:
        for suite in dict.fromkeys(sequence.suite for sequence in benchmark.sequences()):
            starts = [sequence for sequence in benchmark.sequences() if sequence.suite == suite]
            began = time.process_time()
            rollouts = [runner.evaluate(teacher, blind, start)[0] for start in starts]
            failed = [i for i, rollout in enumerate(rollouts) if rollout.outcome != "success"]
            nothing = np.zeros((benchmark.step_limit(starts[0]), 7))
            idle = [replay(runner, s, s.subtasks[0], nothing) for s in starts[: asked.idle]]
            print(
                f"{suite:22} teacher {len(starts) - len(failed)}/{len(starts)} in a median of "
                f"{median(rollout.steps for rollout in rollouts):.0f} steps, failing {failed}; "
                f"idle {sum(trace.success for trace in idle)}/{len(idle)}, moving by at most "
                f"{max((trace.effects.max() for trace in idle), default=0):.1g}; "
                f"{time.process_time() - began:.1f} CPU-s",
                flush=True,
            )


if __name__ == "__main__":
    main()

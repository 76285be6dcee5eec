"""What a step costs more when the simulator is in another interpreter, in wall time.

Usage: python perf/crossing.py [PYTHON]    # that interpreter; by default, a second of this one
"""

import sys
import time

import numpy as np

from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.runner import Runner

SUITES = {"FetchReach-v4": "gymnasium", "Lift": "robosuite"}
EPISODES, STEPS = 20, 50


class Timed:
    """Reads the state at every step, and does nothing."""

    def __init__(self, action: np.ndarray) -> None:
        self.action, self.times = action, []

    def reset(self, seed: int) -> None:
        pass

    def act(self, observation: object) -> np.ndarray:
        self.times.append(time.perf_counter())
        return self.action


def step_times(suite: str, pythons: list[str | None]) -> np.ndarray:
    """Milliseconds, by episode and side. The sides take turns, and resets are left out."""
    settings = BenchmarkSettings(
        name=SUITES[suite], suites=[suite], sequences=EPISODES, max_steps=STEPS, cameras=[]
    )
    sides = [Runner(open_benchmark(settings.model_copy(update={"python": p}))) for p in pythons]
    times = np.zeros((EPISODES, len(sides)))
    for row, sequence in enumerate(sides[0].benchmark.sequences()):
        for column, runner in enumerate(sides):
            conventions = runner.benchmark.conventions
            policy = Timed(conventions.actions.hold({}))
            [rollout] = runner.evaluate(policy, resolve(None, conventions, []), sequence)
            assert rollout.steps == STEPS, rollout.error
            times[row, column] = 1000 * np.diff(policy.times).mean()
    return times


if __name__ == "__main__":
    python = sys.argv[1] if len(sys.argv) > 1 else sys.executable
    print("| | ms a step: in process | in another | added |\n| --- | --- | --- | --- |")
    for suite in SUITES:
        here, there = np.median(step_times(suite, [None, python]), axis=0)
        print(f"| {suite} | {here:.2f} | {there:.2f} | {there - here:.2f} |")

"""sweepgate's side: the sweep's rollout path."""

from dataclasses import replace

import sweepgate.sweep.shard  # noqa: F401  (a job's imports count towards its start-up)
from perf.speed.episodes import Work
from perf.speed.turns import Meter
from sweepgate.benchmarks import load_benchmark
from sweepgate.contracts.native import Array, Observation
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner


class Policy:
    """Reads every camera at each query, and answers with the next `chunk` recorded actions."""

    def __init__(self, work: Work, meter: Meter, runner: Runner, chunk: int) -> None:
        self.work, self.meter, self.runner, self.chunk = work, meter, runner, chunk
        self.cameras = [runner.benchmark.conventions.cameras[name] for name in work.cameras]
        self.episode = -1

    def reset(self, seed: int) -> None:
        self.episode, self.step = self.episode + 1, 0

    def act(self, observation: Observation) -> Array:
        frames = [camera.frame(observation) for camera in self.cameras]
        self.meter.look(
            (self.episode, self.step), frames, lambda: self.runner.simulator.state().flat
        )
        self.step += self.chunk
        return self.work.actions[self.episode][self.step - self.chunk : self.step]


def play(chunk: int, work: Work, meter: Meter) -> None:
    benchmark = load_benchmark(work.settings)
    resolution = resolve(None, benchmark.conventions, work.cameras)
    with Runner(benchmark) as runner:
        policy = Policy(work, meter, runner, chunk)
        for sequence, actions in zip(work.sequences, work.actions, strict=True):
            runner.evaluate(policy, replace(resolution, max_steps=len(actions)), sequence)

"""The rows about a job's workers: memory over many episodes, two cores, and a shared model."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from perf.speed.episodes import CHUNK, settings_of
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import Campaign, Checkpoint
from sweepgate.gates import batching
from sweepgate.gates.context import Context
from sweepgate.gates.moments import moments_of
from sweepgate.policies.hosting import open_policy
from sweepgate.rollout.batching import PolicyOpener, share
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.planning import new_run
from sweepgate.run.run import Run

PATIENCE = 600
LOOK_EVERY = 10  # episodes, in the memory rows: frames would take most of their time
FLAT = 0.02  # growth after the first fifth of the episodes, by which every scene has been built
IDLE = 0.5  # load average
SCALING_TARGET, SCALING_EPISODES = 1.8, 24
DEMO = Checkpoint(
    policy="sweepgate.demo.policy:load", weights="package://sweepgate/demo/weights/step-30.npz"
)
ASKERS, ROUNDS, QUERIES = 4, 3, 24


class Wanderer:
    def __init__(self, benchmark: Benchmark) -> None:
        conventions = benchmark.conventions
        self.cameras = [conventions.cameras[name] for name in benchmark.settings.cameras or ()]
        self.actions, self.episodes = conventions.actions.probe(conventions.actions.hold({}), 2), -1

    def reset(self, seed: int) -> None:
        self.episodes += 1

    def act(self, observation: Any) -> Any:
        for camera in self.cameras if self.episodes % LOOK_EVERY == 0 else ():
            camera.frame(observation)
        return self.actions


def _shared(stack: ExitStack, own: PolicyOpener, simulators: int) -> PolicyOpener:
    return partial(stack.enter_context(share(lambda _: own(), simulators, PATIENCE)), "model")


@contextmanager
def _player(benchmark: Benchmark, policy: PolicyOpener) -> Iterator[Callable[[Sequence], Any]]:
    """A sweep's worker. It answers with its resident memory."""
    with (
        Runner(benchmark) as runner,
        closing(Evaluator(runner, DEMO, Path(os.devnull), policy)) as evaluator,
    ):

        def play(sequence: Sequence) -> float:
            if error := evaluator.play(sequence)[-1].error:
                raise RuntimeError(error)
            return psutil.Process().memory_info().rss / 1e6

        yield play


def _results(workers: Workers[Any, Any], jobs: Any) -> list[Any]:
    results = [result for _, result in workers.run(jobs)]
    for lost in (result for result in results if isinstance(result, Lost)):
        raise SystemExit(lost.cause)
    return results


def memory(name: str, cameras: list[str], episodes: int) -> Iterator[str]:
    benchmark = load_benchmark(settings_of(name, cameras).model_copy(update={"max_steps": 2}))
    sequences = sorted(benchmark.sequences(), key=lambda each: each.subtasks[0].task)
    jobs = [sequences[number % len(sequences)] for number in range(episodes)]
    opener = partial(_player, benchmark, lambda: nullcontext(Wanderer(benchmark)))
    with closing(Workers(opener, 1, PATIENCE)) as worker:
        fifths = [max(part) for part in np.array_split(_results(worker, jobs), 5)]
    growth = max(fifths) / fifths[0] - 1
    yield f"most resident MB in each fifth of {episodes} episodes: {[round(f) for f in fifths]}"
    yield f"growth {growth:.1%} (target ≤ {FLAT:.0%}: {'met' if growth <= FLAT else 'MISSED'})"


def scaling(idle: float = IDLE) -> Iterator[str]:
    """By the wall clock: the demo policy on Lift, as a job of one core and of two runs it."""
    if (load := os.getloadavg()[0]) >= idle:
        yield f"not run: it needs an idle machine, and the load average is {load:.2f}"
        return
    settings = settings_of("robosuite", ["agentview"]).model_copy(update={"max_steps": 5 * CHUNK})
    benchmark = load_benchmark(settings)
    sequences = benchmark.sequences()[: SCALING_EPISODES // 2]
    own = partial(open_policy, DEMO, benchmark, Path(os.devnull))
    seconds = {1: 0.0, 2: 0.0}
    with ExitStack() as stack:
        jobs = {}
        for cores, policy in (1, own), (2, _shared(stack, own, 2)):
            workers = Workers(partial(_player, benchmark, policy), cores, PATIENCE)
            jobs[cores] = stack.enter_context(closing(workers))
            _results(workers, sequences[:cores])  # start-up counts on neither side
        for cores in 1, 2, 2, 1:
            began = time.perf_counter()
            _results(jobs[cores], sequences)
            seconds[cores] += time.perf_counter() - began
    ratio = seconds[1] / seconds[2]
    yield (
        f"{SCALING_EPISODES} episodes in {seconds[1]:.1f} s and {seconds[2]:.1f} s: {ratio:.2f}× "
        f"(target ≥ {SCALING_TARGET}: {'met' if ratio >= SCALING_TARGET else 'MISSED'})"
    )


def shared_model(python: str) -> Iterator[str]:
    """A ResNet-18 under `python:`. The askers resend real observations and simulate nothing."""
    checkpoint = Checkpoint(policy=f"{Path(__file__).with_name('resnet.py')}:load", python=python)
    settings = settings_of("robosuite", ["agentview"]).model_copy(update={"max_steps": 2 * CHUNK})
    campaign = Campaign.model_validate(
        {"campaign": "speed", "benchmark": settings, "checkpoints": {"resnet": checkpoint}}
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        run = new_run(campaign, Path(folder))
        with closing(Workers(partial(_gate, run), 1, PATIENCE)) as worker:
            [(observations, finding)] = _results(worker, [ASKERS])
        yield f"the batching gate says {finding.verdict}: {finding.message}"
        own = partial(open_policy, checkpoint, load_benchmark(settings), Path(folder, "log"))
        sides = {}
        for name in "a model each", "one shared model":
            before = set(psutil.Process().children(recursive=True))
            policy = _shared(stack, own, ASKERS) if sides else own
            workers = Workers(partial(_asker, policy, observations), ASKERS, PATIENCE)
            _results(stack.enter_context(closing(workers)), range(2 * ASKERS))
            family = set(psutil.Process().children(recursive=True)) - before
            sides[name] = workers, family, _cpu(family)
        for workers, _, _ in [*sides.values()] * ROUNDS:
            _results(workers, range(QUERIES))
        for name, (_, family, loading) in sides.items():
            each = (_cpu(family) - loading) / (ROUNDS * QUERIES)
            private = sum(member.memory_full_info().pss for member in family) / 1e6
            yield (
                f"{ASKERS} askers, {name}: {1 / each:.1f} queries a CPU-second, "
                f"{loading:.1f} s to start, {private:.0f} MB (proportional set size)"
            )


@contextmanager
def _gate(run: Run) -> Iterator[Callable[[int], Any]]:
    with closing(Context(run, "resnet")) as context:
        moments = moments_of(context)
        seen = [dict(context.probe().served(moment)) for moment in moments]
        yield lambda size: (seen, batching.judge(batching.measure(context, moments, size)))


@contextmanager
def _asker(policy: PolicyOpener, observations: list[Any]) -> Iterator[Callable[[int], Any]]:
    with policy() as model:
        yield lambda number: model.act(observations[number % len(observations)])


def _cpu(processes: set[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)

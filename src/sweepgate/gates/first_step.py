"""One load and one step for each series: what `sweepgate check` shows, and a run tries first."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.lazy import leaves
from sweepgate.base.secrets import open_log
from sweepgate.benchmarks.base import Simulator
from sweepgate.contracts.native import Array, Observation
from sweepgate.contracts.resolve import resolve
from sweepgate.gates import verdicts
from sweepgate.gates.context import GATE_SEED
from sweepgate.gates.contract import judge_resolution
from sweepgate.gates.finding import Finding, fault
from sweepgate.gates.series import most_telling_first
from sweepgate.gates.smoke import error_finding
from sweepgate.policies.base import Policy
from sweepgate.policies.hosting import open_policy
from sweepgate.rollout.actors import observe
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.pictures import compose, served_images
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.description import open_adapter
from sweepgate.run.run import Run


@dataclass
class FirstStep:
    checkpoint: str
    fault: Finding | None = None
    served: dict[str, str] = field(default_factory=dict)  # by key: its type, shape and range
    returned: dict[str, str] = field(default_factory=dict)
    executed: dict[str, str] = field(default_factory=dict)  # the first action, by part
    load_seconds: float = 0.0
    picture: Path | None = None


def refused(run: Run, name: str) -> Finding | None:
    """It needs no simulator."""
    contract, cameras = run.campaign.checkpoints[name].contract, run.campaign.benchmark.cameras
    finding = judge_resolution(resolve(contract, run.benchmark.conventions, cameras))
    return _named(run, name, "contract", finding) if finding.verdict == "fail" else None


def first_steps(
    run: Run, names: Sequence[str], folder: Path, look: bool, meanwhile: Callable[[str], None]
) -> Iterator[FirstStep]:
    """Of each series up to a checkpoint that works, since the fault may be in one's weights.

    The log goes to `folder`. With `look`, all that the policy is served is read and pictured.
    """
    opener = partial(_open, run, folder, look)
    with closing(Workers[str, FirstStep](opener, 1, run.campaign.sweep.watchdog)) as worker:
        for series in run.series:
            for name in most_telling_first(run, set(series.checkpoints).intersection(names)):
                if refusal := refused(run, name):
                    yield FirstStep(name, refusal)
                    continue
                [(_, result)] = worker.run([name], partial(meanwhile, name))
                if isinstance(result, Lost):
                    lost = fault(
                        "The policy crashed or hung before its first step.",
                        f"its first step did not finish: {result.cause}",
                        f"read the log in {folder}",
                        killed=result.killed,
                        kind=None,
                    )
                    result = FirstStep(name, _named(run, name, "smoke", lost))
                yield result
                if result.fault is None:
                    break


def _named(run: Run, name: str, gate: str, finding: Finding) -> Finding:
    return verdicts.with_waiver(run.campaign, replace(finding, gate=gate, checkpoint=name))


@contextmanager
def _open(run: Run, folder: Path, look: bool) -> Iterator[Callable[[str], FirstStep]]:
    with open_log(log := folder / "first-step.log", wait=False) as stream:
        for descriptor in 1, 2:
            os.dup2(stream.fileno(), descriptor)
    with Runner(open_adapter(run.campaign, log), fast=run.campaign.sweep.fast) as runner:
        yield partial(_take, run, runner, log, look)


def _take(run: Run, runner: Runner, log: Path, look: bool, name: str) -> FirstStep:
    checkpoint, benchmark, step = run.campaign.checkpoints[name], runner.benchmark, FirstStep(name)
    first = next(s for s in benchmark.sequences() if s.suite in (checkpoint.suites or [s.suite]))
    first = replace(first, subtasks=first.subtasks[:1])

    @contextmanager
    def watched() -> Iterator[Policy]:
        began = time.perf_counter()
        with open_policy(checkpoint, benchmark, log) as policy:
            step.load_seconds = time.perf_counter() - began
            yield _Watched(policy, step) if look else policy

    def picture(simulator: Simulator) -> None:
        if look and step.picture is None:
            text = first.subtasks[0].instruction
            images = served_images(resolution, benchmark.conventions, observe(simulator, text))
            if images:
                step.picture = log.with_name(f"{name}.png")
                compose(images, text, "", "at the start").save(step.picture)

    with closing(Evaluator(runner, checkpoint, log, watched)) as evaluator:
        resolution = replace(evaluator.resolution, max_steps=1)
        (rollout,) = evaluator.play(first, GATE_SEED, resolution, picture)
    if rollout.error:
        fault = replace(error_finding(checkpoint, first, rollout.error, log), killed=rollout.killed)
        step.fault = _named(run, name, "smoke", fault)
    for chunk in rollout.chunks:
        space = benchmark.conventions.actions
        own = {part.name: chunk.actions[0, space.columns(part)] for part in space.parts}
        step.executed = {part: " ".join(f"{v:.3g}" for v in values) for part, values in own.items()}
    return step


class _Watched:
    def __init__(self, policy: Policy, step: FirstStep) -> None:
        self._policy, self._step = policy, step

    def reset(self, seed: int) -> None:
        self._policy.reset(seed)

    def act(self, observation: Observation) -> Any:
        self._step.served = _described(observation)
        output = self._policy.act(observation)
        self._step.returned = _described(
            output if isinstance(output, Mapping) else {"action": output}
        )
        return output


def _described(values: Observation) -> dict[str, str]:
    return {key: _in_words(value) for key, value in leaves(values).items()}


def _in_words(value: Any) -> str:
    try:
        array: Array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # such as a tensor on a GPU
        return type(value).__name__
    if array.dtype.kind not in "biuf" or not array.size:
        return f"{value!r:.100}"
    return f"{array.dtype} {array.shape}, from {array.min():.3g} to {array.max():.3g}"

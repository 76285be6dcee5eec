"""`anchor: authors`: two episodes of a built-in loader's own harness, held against ours."""

import json
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.words import listed
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import LOADERS
from sweepgate.contracts.diff import Difference
from sweepgate.contracts.dump import read_dump
from sweepgate.contracts.wording import describe
from sweepgate.gates._anchor.harness import run_script
from sweepgate.gates._anchor.steps import Change, Comparison, Episode
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, untested
from sweepgate.policies.loaders import loader_of
from sweepgate.policies.loaders.base import Loader
from sweepgate.rollout.actors import PolicyActor, rollout_seed
from sweepgate.run.derived import facts_of
from sweepgate.run.run import Run

EPISODES = 2
STEPS = 30  # that are compared: a few chunks, and mostly before any contact


def request_of(run: Run, name: str, benchmark: Benchmark) -> tuple[Loader, dict[str, Any]]:
    """Raises `SweepgateError` if the checkpoint has no harness of its own for this benchmark."""
    checkpoint, key = run.campaign.checkpoints[name], f"checkpoints.{name}.anchor"
    other = 'give any other harness as `anchor: {run: [command, "{weights}", "{output}"]}`'
    if (loader := loader_of(checkpoint.policy)) is None:
        raise SweepgateError(f"{key}: `authors` is for the loaders {listed(LOADERS)}; {other}")
    facts = run.facts.get(name) or facts_of(checkpoint, name)
    try:
        return loader, loader.request(facts, benchmark, benchmark.sequences()[0])
    except SweepgateError as error:
        raise SweepgateError(f"{key}: {error}; {other}") from error


def judge(context: Context, folder: Path) -> list[Finding]:
    assert context.name
    loader, request = request_of(context.run, context.name, context.benchmark)
    first, *_ = sequences = context.benchmark.sequences()
    starts = [s for s in sequences if (s.suite, s.subtasks) == (first.suite, first.subtasks)]
    seeds = [rollout_seed(GATE_SEED, start, 0) for start in starts[:EPISODES]]
    limit = context.runner.step_limit(first, context.evaluator.resolution)
    request |= {"output": str(folder.absolute()), "limit": limit, "recorded": STEPS, "seeds": seeds}
    run_script(context, loader.harness, loader.harness_script, request)
    episodes = [_episode(folder, n, starts[n], seed) for n, seed in enumerate(seeds)]
    settings, facts = context.campaign.benchmark, facts_of(context.checkpoint, context.name)
    scene = {k: v for k, v in loader.scene(facts, settings).items() if settings.options.get(k) != v}
    change, seen = Change(), list[str]()
    for number, episode in enumerate(episodes, 1):
        comparison, where = Comparison(context, episode), f"in episode {number}, at"
        if not comparison.keys:
            theirs = ", ".join(episode.dump.observations[0])
            message = f"the contract serves none of the keys that {loader.harness} does ({theirs})"
            return [
                untested(
                    "Nothing could be compared with the authors' harness.",
                    f"{message}, so nothing was compared",
                    "serve the same keys, or remove `contract` to have it read from the checkpoint",
                )
            ]
        if difference := comparison.in_observations(change):
            seen.append(f"{where} {difference}")
            if (closed := comparison.closing_observations(change, scene)) is None:
                return [_open(loader, seen[-1], difference)]
            change = closed
        if difference := comparison.in_actions(change, outputs := dict[int, Any]()):
            seen.append(f"{where} {difference}")
            if (closed := comparison.closing_actions(change, outputs)) is None:
                earlier = [_closed(loader, seen[0], comparison, change)] if seen[1:] else []
                return [*earlier, _open(loader, seen[-1], difference)]
            change = closed
    if seen:
        return [_closed(loader, seen[0], comparison, change)]
    outcomes = [each["success"] for each in json.loads((folder / "episodes.json").read_text())]
    steps = sum(len(episode.dump.observations) for episode in episodes)
    message = (
        f"in the first {steps} steps of {len(episodes)} episodes of {first.subtasks[0].task}, "
        f"{listed([*comparison.keys, 'the actions'])} are those of {loader.harness}"
    )
    evidence: dict[str, Any] = {"steps": steps, "theirs": outcomes}
    if None not in outcomes:
        evidence["ours"] = ours = [_succeeds(context, episode, limit) for episode in episodes]
        message += (
            f". From those starts it succeeds {sum(outcomes)} times there and {sum(ours)} here"
        )
    return [Finding("pass", message, evidence=evidence)]


def _episode(folder: Path, number: int, sequence: Sequence, seed: int) -> Episode:
    start = None
    if (file := folder / f"start-{number}.npz").exists():
        with np.load(file, allow_pickle=False) as stored:
            start = dict(stored)
    return Episode(sequence, start, read_dump(folder / f"episode-{number}.npz"), seed)


def _succeeds(context: Context, episode: Episode, limit: int) -> bool:
    if episode.start is None:
        return context.play(episode.sequence)[0].outcome == "success"
    runner, evaluator, sequence = context.runner, context.evaluator, episode.sequence
    runner.view = evaluator.resolution.view
    runner.go_to(episode.start)
    actor = PolicyActor(
        evaluator.policy, context.benchmark, evaluator.resolution, sequence, GATE_SEED
    )
    return runner.attempt(sequence.subtasks[0], actor, limit).outcome == "success"


def _closed(loader: Loader, seen: str, comparison: Comparison, change: Change) -> Finding:
    """Another scene is another protocol, and only warns. Another contract is a fault."""
    causes, fixes, evidence = [], [], dict[str, Any]()
    if change.options:
        evidence["options"] = dict(change.options)
        line = ", ".join(f"{key}: {json.dumps(value)}" for key, value in change.options.items())
        causes.append(f"its own {listed(change.options)}")
        fixes.append(f"under `benchmark.options:`\n  {line}")
    if change.repair:
        evidence["yaml"] = lines = comparison.editor.lines(change.repair)
        causes.append(describe(comparison.editor, change.repair))
        fixes.append(f"under `contract:`\n{indent(lines, '  ')}")
    return fault(
        "The policy is run otherwise here than in its authors' own evaluation.",
        f"we differ from {loader.harness} {seen}. The two agree with {', and with '.join(causes)}",
        "write " + "\nand ".join(fixes),
        evidence=evidence,
    ).blocking_if(bool(change.repair))


def _open(loader: Loader, seen: str, difference: Difference) -> Finding:
    if difference.key == "action":
        side = "The observations agree, so the model is run otherwise"
        next_step = "compare how it is loaded, and look for noise that no seed fixes"
    elif difference.step:
        side = "The start and the actions agree"
        next_step = "compare the two simulators' versions and settings"
    else:
        side = "That is the start itself"
        next_step = "compare the two simulators' versions and assets"
    return untested(
        "This evaluation differs from the authors' own, and no change of the contract explains it.",
        f"we differ from {loader.harness} {seen}. {side}",
        next_step,
        evidence={"step": difference.step, "key": difference.key},
    )

"""Whether a suite's starts, official and exact, give the same episode whatever ran before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sweepgate.benchmarks import base
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.rollout.history import (
    Leak,
    ReplayedEpisode,
    find_leak,
    taught_episodes,
    wandering_episodes,
)
from sweepgate.rollout.replay import replay
from sweepgate.rollout.runner import Runner

RESTORE_TOLERANCE = 0.002  # metres or radians; some simulators take a physics step in a reset
PROBE_STEPS = 12
RECORDED_EPISODES = 2


@dataclass(frozen=True)
class History:
    suite: str
    leaks: dict[str, Leak]  # by the kind of reset: `official` or `exact`
    offset: float = 0.0  # of a restored snapshot, from the state that it was taken in
    taught: bool = False  # the episodes were a teacher's, and so touched the objects

    @property
    def cured(self) -> bool:
        return bool(self.leaks) and all(leak.cured for leak in self.leaks.values())


def measure_histories(runner: Runner, recorded: Sequence[base.Demonstration]) -> list[History]:
    suites: dict[str, list[base.Sequence]] = {}
    for sequence in runner.benchmark.sequences():
        suites.setdefault(sequence.suite, []).append(sequence)
    return [
        _measure(runner, sequences, [each for each in recorded if each.suite == suite])
        for suite, sequences in suites.items()
    ]


def _measure(
    runner: Runner, sequences: list[base.Sequence], recorded: list[base.Demonstration]
) -> History:
    benchmark, first = runner.benchmark, sequences[0]
    shown = [
        ReplayedEpisode(each.start, each.subtask, (benchmark.chunk(each.actions),))
        for each in recorded[:RECORDED_EPISODES]
    ]
    taught = taught_episodes(runner, sequences)
    official = taught or list(wandering_episodes(runner, sequences))
    leaks = {"official": find_leak(runner, official)}
    # From a snapshot in mid-motion, in a new simulator.
    runner.close()
    runner.go_to(first)
    replay(runner, None, first.subtasks[0], runner.probe(PROBE_STEPS // 2))
    snapshot, state = runner.simulator.snapshot(), runner.simulator.state().flat
    probe = ReplayedEpisode(
        snapshot, first.subtasks[0], (benchmark.chunk(runner.probe(PROBE_STEPS)),)
    )
    leaks["exact"] = find_leak(runner, [probe, *(shown or official[-1:])])
    found = {kind: leak for kind, leak in leaks.items() if leak}
    if found:
        runner.close()
    runner.go_to(snapshot)
    offset = float(np.abs(runner.simulator.state().flat - state).max(initial=0))
    return History(first.suite, found, offset, bool(taught or shown))


def judge_history(history: History) -> Finding:
    suite, leaks = history.suite, history.leaks
    gaps = {kind: leaks[kind].gap if kind in leaks else None for kind in ("official", "exact")}
    evidence = {"suite": suite, "gap_after_history": gaps, "snapshot_offset": history.offset}
    if history.offset > RESTORE_TOLERANCE and (history.cured or not leaks):
        return fault(
            "Restoring a saved state does not give that state.",
            f"{suite}: restoring a snapshot lands {history.offset:.3g} from the state that it was "
            "taken in",
            "make the exact reset set every joint and object, after any other reset",
            evidence=evidence,
        )
    if leaks:
        worst = min(leaks.values(), key=lambda leak: (leak.cured, leak.steps))
        finding = judge_leak(f"{suite}: after the {' and the '.join(leaks)} reset", worst)
        return replace(finding, evidence=evidence)
    whose = "a teacher's whole episodes" if history.taught else "whole episodes of a wandering arm"
    message = f"{suite}: {whose} give the same bits whatever ran before, from either kind of reset"
    return Finding("pass", message, evidence=evidence)


def judge_leak(where: str, leak: Leak) -> Finding:
    when = f"from step {leak.steps} on" if leak.steps else "from the start"
    seen = (
        f"{where}, the same actions give other states or rewards {when} (by up to {leak.gap:.3g}), "
        "depending on what ran before"
    )
    if leak.cured:
        return warning(
            "The simulator's reset leaves traces of the episode before.",
            f"{seen}. A new simulator cures that, so each episode gets one, which is slower",
            "nothing: the scores are right. A reset that clears everything would be faster",
            clearance=Clearance(isolate=True),
        )
    cause = (
        "make the reset clear all that a step reads, and seed the simulator's own noise"
        if leak.steps
        else "choose the start, and place the fixtures, by the sequence alone, not by a count of "
        "resets or a running random stream"
    )
    return fault(
        "An episode depends on the episodes that ran before it.",
        f"{seen}, and in a new simulator too, so scores would depend on sharding",
        cause,
    )

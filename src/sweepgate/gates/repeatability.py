"""Does the policy give the same actions when it plays the same episode again?"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from sweepgate.base.digests import digest_arrays
from sweepgate.contracts.native import View
from sweepgate.gates._reset.histories import judge_leak
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, warning
from sweepgate.gates.gate import Gate
from sweepgate.gates.moments import answers_at, gaps, size_of
from sweepgate.gates.spread import spread
from sweepgate.rollout.history import ReplayedEpisode, find_leak
from sweepgate.rollout.record import Rollout
from sweepgate.run.answers import LAST_BITS

# Several queries, since noise or a leftover of the last episode need not show in the first.
QUERIES = 4
MIN_STEPS = 16
LEAST_EPISODES, MOST_EPISODES = 3, 5  # of each suite; the more while none has succeeded


def check(context: Context) -> Iterator[Finding]:
    sequence = spread(context.benchmark.sequences())[0]
    first = context.play(sequence)[0]
    if first.outcome == "error":
        yield Finding("skipped", f"the episode ended in an error: {first.error}")
        return
    queried = sum(len(chunk.actions) for chunk in first.chunks[:QUERIES])
    steps = min(max(queried, MIN_STEPS), first.steps)
    short = replace(context.evaluator.resolution, max_steps=steps)
    opening = replace(sequence, subtasks=sequence.subtasks[:1])
    again = context.evaluator.play(opening, GATE_SEED, short)[0]
    finding = judge(first, again)
    differs = "gap" in finding.evidence and first.start_digest == again.start_digest
    if differs and (source := _hardware_noise(context)):
        message = (
            f"with one seed, the actions differ by up to {finding.evidence['gap']:.2g}, "
            f"since {source}, as GPUs do. A rerun will not give the same bits"
        )
        finding = Finding("pass", message, "bound", evidence=finding.evidence)
    if finding.clearance.episodes_repeat:
        other = context.evaluator.play(opening, GATE_SEED + 1, short)[0]
        reseeded = gaps(answers_at(context), answers_at(context, seed=GATE_SEED + 1))
        if other.trace_digest == again.trace_digest and not reseeded.any():
            finding = replace(finding, clearance=Clearance(episodes_repeat=True, ignores_seed=True))
    yield finding
    yield from _leak(context)


def _leak(context: Context) -> Iterator[Finding]:
    """Without a teacher, only the policy's own episodes are likely to touch the objects."""
    if context.clearance.isolate or context.clearance.reset_tested_in_contact:
        return
    suites: dict[str, list[ReplayedEpisode]] = {}
    solved = set()  # a success may be what leaves the trace
    for start in spread(context.benchmark.sequences()):
        episodes = suites.setdefault(start.suite, [])
        if len(episodes) < (LEAST_EPISODES if start.suite in solved else MOST_EPISODES):
            own = context.play(start)[0]
            if not own.chunks:
                break
            episodes.append(ReplayedEpisode(start, own.subtask, own.chunks))
            solved |= {start.suite} if own.outcome != "failure" else set()
    context.runner.view = View()
    for suite, episodes in suites.items():
        if leak := find_leak(context.runner, episodes):
            yield judge_leak(f"in the checkpoint's own episodes of {suite}", leak)
            return


def _hardware_noise(context: Context) -> str | None:
    """What does not repeat itself, if the policy's answers do to within rounding."""
    answers = answers_at(context)
    noise = gaps(answers, answers_at(context)).max()
    if noise > LAST_BITS * size_of(answers):
        return None
    if noise:
        return f"two answers to one observation differ by {noise:.1g}"
    cameras, draws = context.benchmark.conventions.cameras, set()
    for _ in range(2):
        context.runner.go_to(context.benchmark.sequences()[0])
        seen = context.runner.simulator.observe()
        draws.add(
            digest_arrays(
                *(cameras[n].frame(seen) for n in context.evaluator.resolution.view.cameras)
            )
        )
    return "two draws of one scene differ" if len(draws) > 1 else None


def judge(first: Rollout, again: Rollout) -> Finding:
    """`again` is the beginning of the same rollout."""
    if again.outcome == "error":
        return warning(
            "An episode ended in an error when it was played again.",
            f"an episode that ran once ended in an error the second time: {again.error}",
            "look for state that `reset` does not clear, or for a lack of memory",
            evidence={"repeatable": False},
        )
    steps = min(first.steps, again.steps)
    ours, theirs = (np.concatenate([c.actions for c in r.chunks])[:steps] for r in (first, again))
    apart = np.abs(ours - theirs).max(axis=1)
    if not apart.any():
        message = f"the same start and seed give the same {steps} actions twice, to the bit"
        evidence, shown = {"repeatable": True, "steps": steps}, Clearance(episodes_repeat=True)
        return Finding("pass", message, evidence=evidence, clearance=shown)
    step = int(np.flatnonzero(apart)[0]) + 1
    cause = (
        "the simulator's start differed, so see what reset_fidelity says"
        if first.start_digest != again.start_digest
        else "if that is not meant, let `reset(seed)` seed the policy's noise and clear its memory"
    )
    seen = {"repeatable": False, "steps": steps, "first_step": step, "gap": float(apart.max())}
    return warning(
        "The same start and seed give different actions.",
        f"played twice with one seed, the actions differ from step {step} on, by up to "
        f"{apart.max():.2g} in {steps} steps, so a rerun or a resumed sweep will not give the "
        "same table",
        cause,
        evidence=seen,
    )


def judge_seeds(seeds: int, findings: Iterable[Finding]) -> Iterator[Finding]:
    """It follows from the stored findings, so that adding a seed reruns no gate."""
    for finding in findings:
        if seeds > 1 and finding.clearance.ignores_seed:
            yield warning(
                "The policy ignores the seed, so the further seeds are wasted.",
                f"the policy acts the same under another seed, so the campaign's {seeds} seeds "
                f"cost {seeds} times as much as one and tell no more",
                "list one seed and more sequences, or let `reset(seed)` seed the policy's noise",
                gate=GATE.name,
                checkpoint=finding.checkpoint,
            )


GATE = Gate("repeatability", "series", check, revision=2)

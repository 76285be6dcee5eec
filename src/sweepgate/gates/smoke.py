"""Does the checkpoint run at all, and about as well as is claimed?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median
from typing import Any

from sweepgate.benchmarks.base import Sequence
from sweepgate.campaign.model import Checkpoint
from sweepgate.gates import inputs
from sweepgate.gates._anchor.tasks import load_anchor
from sweepgate.gates._smoke.sequential import (
    FALSE_ALARM,
    MIN_TRIALS,
    MISS,
    Trial,
    decide,
    lower_bound,
)
from sweepgate.gates.clearance import Clearance, Cost
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, untested, warning
from sweepgate.gates.gate import Gate, NeedsAllGates
from sweepgate.gates.spread import spread
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.video import PlayedEpisode, publish

MAX_EPISODES = 25  # enough for a run of zeros to reject a claim of 25%
ANCHOR_RISK = 0.05  # an anchor is a sample too: it claims the lower bound of each task's rate
FLOOR_RISK = 0.01  # of the bound that the checkpoint's own successes give the sweep's first round
FLOOR_SHARE = 0.5  # of a claim: the sweep's first starts may be the harder ones

Played = list[tuple[Sequence, list[Rollout]]]


@dataclass(frozen=True)
class Claim:
    source: str  # as a message names it
    rates: Mapping[tuple[str, str], float]  # by suite and task

    def rate(self, sequence: Sequence) -> float:
        return self.rates.get((sequence.suite, sequence.subtasks[0].task), 0.0)


def check(context: Context) -> Iterator[Finding]:
    sequences = spread(context.benchmark.sequences())
    claim = claim_of(context, sequences)
    played = measure(context, sequences, claim)
    sequence, rollouts = played[-1]
    if rollouts[-1].outcome == "error":
        log = context.policy_log if context.policy_log.exists() else context.run.logs
        yield error_finding(context.checkpoint, sequence, str(rollouts[-1].error), log)
        return
    finding, videos = judge(played, claim), _videos(context, played)
    if videos and finding.verdict != "pass":
        video = context.run.results / videos[0]["path"]
        finding = replace(finding, next_step=f"{finding.next_step}. The video is {video}")
    cost = Cost(context.evaluator.load_seconds, episode_seconds([own for _, own in played]))
    shown = Clearance(cost=cost, floors=floors(context, sequences, played, claim), videos=videos)
    yield replace(finding, clearance=shown, low_score=finding.verdict == "fail")


def further(context: Context) -> Iterator[Finding]:
    """In a training run a low score is no sign of a fault, so only a claim calls for episodes."""
    assert context.name and context.lead
    if not context.checkpoint.expect and context.run.series_of(context.name).is_one_run:
        message = "it answers without an error; its first episodes are the sweep's"
        yield Finding("pass", message, clearance=Clearance(cost=context.lead.clearance.cost))
        return
    [finding] = check(context)
    unlike = finding.evidence.get("successes") == 0 and not context.lead.clearance.weak
    if finding.verdict == "fail" or unlike:
        raise NeedsAllGates(finding.message)
    yield finding


def error_finding(checkpoint: Checkpoint, sequence: Sequence, error: str, log: Path) -> Finding:
    return fault(
        "The policy's episode ended in an error.",
        f"sequence {sequence.index} of {sequence.suite} ended in an error: {error}",
        f"mend that error.{_advice(checkpoint, error)} The log is in {log}",
        evidence={"error": error},
    )


def _advice(checkpoint: Checkpoint, error: str) -> str:
    contract = checkpoint.contract
    if "ModuleNotFoundError" in error and not checkpoint.python:
        return " If the model has an environment of its own, give its interpreter as `python`."
    if "KeyError" not in error or contract is None or contract.keeps_native_keys:
        return ""
    keys = ", ".join([*(contract.images or ()), *(contract.state or ())])
    return (
        f" The contract serves only {keys} and the instruction: read those, or add "
        "`native_keys: true` under `contract:` to get the simulator's own keys too."
    )


def claim_of(context: Context, sequences: list[Sequence]) -> Claim | None:
    if expect := context.checkpoint.expect:
        rates = {(s.suite, s.subtasks[0].task): expect for s in sequences}
        return Claim(f"the expected rate of {expect:.0%}", rates)
    if context.checkpoint.anchor_file is None:
        return None
    assert context.name
    counts = load_anchor(context.campaign, context.name, context.run.benchmark).counts
    rates = {task: lower_bound(*count, ANCHOR_RISK) for task, count in counts.items()}
    successes, episodes = map(sum, zip(*counts.values(), strict=True))
    return Claim(f"the anchor's {successes}/{episodes}", rates)


def measure(context: Context, sequences: list[Sequence], claim: Claim | None) -> Played:
    """Until the test decides, then one of each suite that is left; or up to the first error."""
    played: Played = []

    def enough() -> bool:
        if claim is None or not any(claim.rates.values()):
            return len(played) >= MIN_TRIALS
        return len(played) >= MAX_EPISODES or decide(trials(played, claim)) != "undecided"

    for sequence in sequences:
        if enough() and any(sequence.suite == seen.suite for seen, _ in played):
            continue
        rollouts = context.play(sequence)
        played.append((sequence, rollouts))
        if rollouts[-1].outcome == "error":
            break
    return played


def first_subtasks(played: Played) -> list[tuple[Sequence, bool]]:
    """One outcome for each distinct start and task: a repeat of one is no new evidence."""
    distinct: dict[tuple[str, str | None], tuple[Sequence, bool]] = {}
    for sequence, (first, *_) in played:
        key = first.subtask.task, first.start_digest
        distinct.setdefault(key, (sequence, first.outcome == "success"))
    return list(distinct.values())


def trials(played: Played, claim: Claim) -> list[Trial]:
    return [Trial(rate, won) for s, won in first_subtasks(played) if (rate := claim.rate(s))]


def judge(played: Played, claim: Claim | None) -> Finding:
    outcomes = [won for _, won in first_subtasks(played)]
    successes, n = sum(outcomes), len(outcomes)
    chains = any(len(sequence.subtasks) > 1 for sequence, _ in played)
    what = "chains succeed in their first subtask" if chains else "episodes succeed"
    seen = f"{successes}/{n} {what}"
    evidence: dict[str, object] = {"successes": successes, "n": n}
    if all(rollouts[0].outcome == "completed" for _, rollouts in played) and not claim:
        message = f"{len(played)} episodes ran without errors; the benchmark reports no success"
        return Finding("pass", message, evidence={"n": len(played)})
    if claim is None:
        if successes:
            return Finding("pass", f"{seen}, without errors", evidence=evidence)
        return warning(
            "The policy succeeded in none of its first episodes.",
            seen,
            "if this checkpoint should do better, set `expect`, which then blocks",
            evidence=evidence,
            kind=None,
        )
    decision = decide(trials(played, claim))
    evidence |= {"decision": decision, "false_alarm": FALSE_ALARM, "miss": MISS}
    if decision == "accepted":
        message = f"{seen}, which fits {claim.source}"
        return Finding("pass", message, evidence=evidence)
    if decision == "rejected":
        message = f"{seen}, which rejects {claim.source}"
        message += f". A policy that good is blocked in at most {FALSE_ALARM:.0%} of runs"
        if all(rollouts[0].outcome == "completed" for _, rollouts in played):
            message = (
                f"none of {len(played)} episodes was reported a success or a failure, which "
                f"rejects {claim.source}: the policy fails, or the benchmark tells no success"
            )
        return fault(
            "The policy succeeds far less often than expected.",
            message,
            "check the weights and the contract; if this score is true, remove "
            + ("`anchor`" if "anchor" in claim.source else "or lower `expect`"),
            evidence=evidence,
        )
    limit = (
        "nothing: the sweep will tell" if len(played) >= MAX_EPISODES else "add sequences to tell"
    )
    return untested(
        "There are too few episodes to test the expected success rate.",
        f"{seen}: too few to accept or reject {claim.source}",
        limit,
        evidence=evidence,
    )


def episode_seconds(episodes: list[list[Rollout]]) -> float:
    """By the median time of a step, since the first episode also warms up renderer and model."""
    steps = [sum(rollout.steps for rollout in episode) for episode in episodes]
    seconds = [sum(rollout.seconds for rollout in episode) for episode in episodes]
    return mean(steps) * median(t / max(n, 1) for t, n in zip(seconds, steps, strict=True))


def floors(
    context: Context, sequences: list[Sequence], played: Played, claim: Claim | None
) -> dict[str, float]:
    """For each suite, a safe lower bound on the success rate of a first subtask."""
    bounds = {}
    for suite in dict.fromkeys(sequence.suite for sequence in sequences):
        own = [won for sequence, won in first_subtasks(played) if sequence.suite == suite]
        members = [sequence for sequence in sequences if sequence.suite == suite]
        claimed = mean(map(claim.rate, members)) if claim else 0.0
        if context.checkpoint.expect:  # it is for all suites together: every failure may be here
            claimed = 1 - (1 - claimed) * len(sequences) / len(members)
        bounds[suite] = max(lower_bound(sum(own), len(own), FLOOR_RISK), FLOOR_SHARE * claimed)
    return bounds


def _videos(context: Context, played: Played) -> list[dict[str, Any]]:
    """One episode, a failure if there is any."""
    assert context.name
    sequence, rollouts = min(played, key=lambda each: each[1][-1].outcome == "success")
    shown = PlayedEpisode(context.name, GATE_SEED, sequence, tuple(rollouts))
    resolution = context.evaluator.resolution
    entry = publish(context.runner, resolution, shown, context.run.results, "smoke")
    return [entry] if entry else []


GATE = Gate("smoke", "checkpoint", check, further, inputs=(inputs.expect, inputs.anchor))

"""Do the variants change what they claim to change, and nothing else?"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np

from sweepgate.base.digests import digest_arrays
from sweepgate.base.lazy import leaves
from sweepgate.benchmarks.base import Sequence
from sweepgate.contracts.native import Array, View
from sweepgate.contracts.resolve import resolve
from sweepgate.gates import inputs
from sweepgate.gates._variants.instructions import check_instructions
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, untested
from sweepgate.gates.gate import Gate
from sweepgate.rollout import variants
from sweepgate.rollout.frame_watch import beyond_noise
from sweepgate.rollout.replay import replay
from sweepgate.rollout.runner import Runner
from sweepgate.run.run import Run

PROBE_STEPS = 8
# In mean grey levels of 255, beyond a GPU's noise. The mildest perturbation gives several.
VISIBLE = 0.1
UNCHANGED = 0.01
NOISE_MARGIN = 2  # a GPU need not draw one scene twice alike


@dataclass(frozen=True)
class Sight:
    """One short probe."""

    frames: Mapping[str, Array]  # by camera: at its start and at its end
    physics: str  # a digest of every state, and of all that is observed but frames


@dataclass(frozen=True)
class Change:
    """From the nominal probe to another."""

    least: float  # the change of the frame that changed least, of those that should
    most: float
    physics: bool


def check(context: Context) -> Iterator[Finding]:
    benchmark, asked = context.benchmark, context.campaign.diagnostics
    kinds: list[str] = [kind for kind in variants.PERTURBED if kind in asked]
    if kinds:
        view = resolve(None, benchmark.conventions, benchmark.settings.cameras).view
        context.runner.view = View(view.cameras)
        for sequence in benchmark.sequences():
            if sequence.index == 0:
                yield from _check_scene(context.runner, sequence, kinds)
    if variants.INSTRUCTION in asked:
        yield from check_instructions(context.runner)


def _check_scene(runner: Runner, sequence: Sequence, kinds: list[str]) -> Iterator[Finding]:
    benchmark = runner.benchmark
    everyone = variants.affected_cameras(benchmark, variants.LIGHTING)
    nominal = probe(runner, sequence, everyone)
    noise = compare(nominal, probe(runner, sequence, everyone))
    for kind in kinds:
        cameras, changes = variants.affected_cameras(benchmark, kind), {}
        for variant in variants.levels_of(kind):
            varied = variants.vary(benchmark, sequence, variant)
            assert varied is not None, "only an instruction can be missing"
            changes[variant] = compare(nominal, probe(runner, varied, cameras))
        afterwards = compare(nominal, probe(runner, sequence, cameras))
        yield replace(judge(changes, noise, afterwards), task=sequence.subtasks[0].task)


def probe(runner: Runner, sequence: Sequence, cameras: list[str]) -> Sight:
    conventions = runner.benchmark.conventions

    def frames() -> list[Array]:
        observation = runner.simulator.observe()
        return [conventions.cameras[name].frame(observation) for name in cameras]

    runner.go_to(sequence)
    first = frames()
    states = replay(runner, None, sequence.subtasks[0], runner.probe(PROBE_STEPS)).states
    drawn = {key[0] for c in conventions.cameras.values() for key in (c.key, c.depth_key) if key}
    observation = runner.simulator.observe()
    felt = leaves({key: observation[key] for key in observation if key not in drawn})
    pairs = zip(cameras, first, frames(), strict=True)
    return Sight(
        {name: np.array(both, float) for name, *both in pairs},
        digest_arrays(states, *felt.values()),
    )


def compare(nominal: Sight, other: Sight) -> Change:
    gaps = [
        float(gap.mean())
        for name, frames in other.frames.items()
        for gap in beyond_noise(frames, nominal.frames[name])
    ]
    return Change(min(gaps), max(gaps), other.physics != nominal.physics)


def judge(changes: Mapping[str, Change], noise: Change, afterwards: Change) -> Finding:
    """`noise` is a nominal probe made again before the perturbed ones; `afterwards`, after them."""
    visible = VISIBLE + NOISE_MARGIN * noise.most
    least = [change.least for change in changes.values()]
    plot = {"kind": "bars", "x": "variant", "y": "change of a frame (grey levels)"}
    evidence = {
        "changes": {variant: asdict(change) for variant, change in changes.items()},
        "noise": asdict(noise),
        "afterwards": asdict(afterwards),
        "plot": plot | {"categories": list(changes), "series": {"least change": least}},
    }
    names, amounts = ", ".join(changes), ", ".join(f"{amount:.1f}" for amount in least)
    unseen = [variant for variant, change in changes.items() if change.least < UNCHANGED]
    moved = [variant for variant, change in changes.items() if change.physics]
    if unseen:
        return fault(
            "A perturbation does not change the frames.",
            f"{', '.join(unseen)} left a frame as it was, so a flat curve would mean nothing",
            "have the benchmark's `reset` apply `sequence.perturbation` until the next one",
            evidence=evidence,
        )
    if (moved or afterwards.physics) and not noise.physics:
        return fault(
            "A perturbation of the cameras changes the physics too.",
            f"the same actions give other states {'under' if moved else 'after'} "
            f"{', '.join(moved) or names}, so a falling curve need not come from what is seen",
            "have it write only to what the renderer reads, and draw no random numbers",
            evidence=evidence,
        )
    if afterwards.most > visible:
        return fault(
            "A perturbation stays on in the next episode.",
            f"after {names}, a nominal frame differs by {afterwards.most:.2f} grey levels, so "
            "scores would depend on the order of episodes",
            "have `reset` undo the last perturbation",
            evidence=evidence,
        )
    if noise.physics or min(least) <= visible:
        return untested(
            "A perturbation's effect is no larger than the simulator's noise.",
            f"the effect of {names} cannot be told from how two nominal episodes differ: frames "
            f"change by {amounts} grey levels against {noise.most:.1f}, and the physics "
            f"{'does not repeat' if noise.physics else 'repeats'}",
            "read the curve with care",
            evidence=evidence,
        )
    message = (
        f"{names} change each frame by at least {amounts} grey levels, leave the physics as "
        "it is to the bit, and leave no trace"
    )
    return Finding("pass", message, evidence=evidence)


def _variants(run: Run, checkpoint: str) -> object:
    return variants.added_variants(run.campaign)


GATE = Gate("variants", "campaign", check, inputs=(_variants, inputs.cameras), draws=True)

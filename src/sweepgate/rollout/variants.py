"""The variants of a sequence: the same start under another view, or with another instruction."""

from dataclasses import replace

import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks.base import Benchmark, Perturbation, Sequence
from sweepgate.campaign.model import Campaign

NOMINAL, CAMERA, LIGHTING, INSTRUCTION = "nominal", "camera", "lighting", "instruction"
PERTURBED = (CAMERA, LIGHTING)

# The half-widths of the uniform draws at levels 1 to 3, as in MetaFine (arXiv:2605.19986).
SHIFTS = (0.03, 0.06, 0.12)  # metres, along each axis
TURNS = (2.0, 6.0, 12.0)  # degrees, of pan and of tilt
AMBIENTS = (0.10, 0.25, 0.40)  # of full light, in each colour

LEVELS = {f"{kind}-{n + 1}": (kind, n) for kind in PERTURBED for n in range(len(SHIFTS))}


def levels_of(kind: str) -> list[str]:
    return [variant for variant, (own, _) in LEVELS.items() if own == kind]


def curve_of(kind: str) -> list[str]:
    """The variants along a perturbation's curve."""
    return [NOMINAL, *levels_of(kind)]


def added_variants(campaign: Campaign) -> list[str]:
    """Those that the campaign's diagnostics add to `nominal`, in an order of their own."""
    asked = campaign.diagnostics
    perturbed = [variant for variant, (kind, _) in LEVELS.items() if kind in asked]
    return perturbed + [INSTRUCTION] * (INSTRUCTION in asked)


def vary(benchmark: Benchmark, sequence: Sequence, variant: str) -> Sequence | None:
    """The sequence under a variant; None if it has no other instruction."""
    if variant == NOMINAL:
        return sequence
    if variant == INSTRUCTION:
        return benchmark.change_instruction(sequence)
    if variant not in LEVELS:
        known = [NOMINAL, *LEVELS, INSTRUCTION]
        raise SweepgateError(f"there is no variant '{variant}'; {nearest(variant, known)}")
    return replace(sequence, perturbation=_draw(sequence, *LEVELS[variant]))


def _draw(sequence: Sequence, kind: str, level: int) -> Perturbation:
    """The levels share one draw, so that a sequence's curve goes further the same way."""
    # Only the legacy generator is promised to give the same numbers in every NumPy.
    seed = int(digest_of(kind, sequence.suite, sequence.index), 16) % 2**32
    x, y, z, pan, tilt = np.random.RandomState(seed).uniform(-1, 1, 5).tolist()
    if kind == LIGHTING:
        light = AMBIENTS[level]
        return Perturbation(ambient=(light * x, light * y, light * z))
    shift, turn = SHIFTS[level], float(np.radians(TURNS[level]))
    return Perturbation((shift * x, shift * y, shift * z), turn * pan, turn * tilt)


def affected_cameras(benchmark: Benchmark, kind: str) -> list[str]:
    """The campaign's cameras whose frames a kind of perturbation changes."""
    conventions, asked = benchmark.conventions, benchmark.settings.cameras
    cameras = conventions.default_cameras if asked is None else asked
    return [name for name in cameras if kind == LIGHTING or not conventions.cameras[name].on_wrist]


def check_diagnostics(campaign: Campaign, benchmark: Benchmark) -> None:
    """Refuse a diagnostic whose episodes could show nothing."""
    for kind in PERTURBED:
        if kind in campaign.diagnostics and not benchmark.perturbs:
            raise SweepgateError(
                f"diagnostics: {campaign.benchmark.name} cannot change its {kind}, so remove it"
            )
        if kind in campaign.diagnostics and not affected_cameras(benchmark, kind):
            fixed = [name for name, c in benchmark.conventions.cameras.items() if not c.on_wrist]
            seen = "only cameras on the wrist" if campaign.benchmark.cameras else "no camera"
            raise SweepgateError(
                f"diagnostics: '{kind}' changes what the room's cameras see, and this campaign "
                f"renders {seen}, so every level would repeat the nominal episodes. Remove it, or "
                f"add to benchmark.cameras one of: {', '.join(fixed) or 'none'}"
            )
    if INSTRUCTION in campaign.diagnostics and not any(
        map(benchmark.change_instruction, benchmark.sequences())
    ):
        raise SweepgateError(
            "diagnostics: 'instruction' asks for another task in the same scene, and no sequence "
            "of this campaign has one. Remove it, or choose suites that have one "
            "(docs/reference/diagnostics.md)"
        )

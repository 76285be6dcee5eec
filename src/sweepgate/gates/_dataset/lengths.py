"""Does each column of an episode have a row for every action?"""

from collections.abc import Sequence

import numpy as np

from sweepgate.gates._dataset.survey import Sampled
from sweepgate.gates.finding import Finding, fault

HISTORY = 2  # a training sample may hold just this many observations for a chunk of actions


def judge(sample: Sequence[Sampled]) -> Finding:
    faults = {each.episode.name: own for each in sample if (own := _fault(each))}
    if not faults:
        return Finding("pass", f"all columns agree in length in {len(sample)} episodes")
    name, first = next(iter(faults.items()))
    return fault(
        "Some training episodes have missing or invalid values.",
        f"{name} has {first}, and {len(faults)}/{len(sample)} episodes have such a fault",
        "export them again, with an observation and a finite action for every step",
        evidence={"faults": faults},
    )


def _fault(each: Sampled) -> str | None:
    steps, seen = len(each.actions), each.observations
    if not steps:
        return "no actions"
    if not np.isfinite(each.actions).all():
        return "NaN or infinity in its actions"
    lengths = {key: len(rows) for key, rows in seen.readings.items()}
    lengths |= {key: film.steps for key, film in seen.films.items()}
    if seen.states is not None:
        lengths["states"] = len(seen.states)
    for key, length in lengths.items():
        is_chunk = 0 < length <= max(HISTORY, steps // 4)
        if length - steps not in (0, 1) and not is_chunk:  # what the last action left may be kept
            return f"{length} steps of {key} for {steps} actions, so one of them is cut short"
    if (stated := each.episode.stated_steps) not in (None, steps):
        return f"{steps} actions where its index states {stated}, so it was cut or padded"
    return None

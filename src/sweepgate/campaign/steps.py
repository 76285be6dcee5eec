"""A checkpoint's training step, and the training run that it belongs to."""

import re

NUMBER = r"(?P<number>\d+(?:\.\d+)?)(?P<unit>[km]?)(?![a-z0-9]|\.\d)"
LABELLED = re.compile(rf"(?:steps?|ckpt|checkpoint|iter|epoch)[-_.]?{NUMBER}", re.IGNORECASE)
# A word of its own: the digits of `pi0`, `openvla-7b`, `lr-1e-4` and `seed-2` are no step.
ALONE = re.compile(rf"(?<![^-_])(?<!seed[-_])(?<!run[-_])(?<!\de-){NUMBER}", re.IGNORECASE)
UNITS = {"": 1, "k": 1000, "m": 1_000_000}


def training_step(name: str, declared: int | None) -> tuple[str, int] | None:
    """The run is the name with a `*` for its number. None if the step is not known."""
    matches = [*LABELLED.finditer(name)] or [*ALONE.finditer(name)]
    if not matches:
        return None if declared is None else ("*", declared)
    match = matches[-1]
    run = f"{name[: match.start('number')]}*{name[match.end() :]}"
    named = round(float(match["number"]) * UNITS[match["unit"].lower()])
    return run, named if declared is None else declared

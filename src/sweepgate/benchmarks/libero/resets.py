"""The k-th reset of a harness that seeds once, without its k rebuilds of the model.

A stored start leaves out the fixtures, which every reset draws anew from numpy's generator. Start k
therefore needs the generator as k resets leave it, each drawing just what upstream's does.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError

ATTEMPTS = 20  # upstream tries for ever


@dataclass(frozen=True)
class Draws:
    """What a reset inherits from those before it."""

    generator: Any
    builds: int


def run(env: Any, known: list[Draws], number: int) -> None:
    """Make reset `number`. `known` is kept between calls; if empty, numpy has just been seeded."""
    if not known:
        known.append(Draws(np.random.get_state(), builds=1))
    for earlier in range(min(number, len(known) - 1), number + 1):
        left = _reset(env, known[earlier], observed=earlier == number)
        if len(known) == earlier + 1:
            known.append(left)


def run_seeded(env: Any, seed: int, number: int) -> None:
    """Make reset `number` of a harness that seeds just before each."""
    generator = np.random.RandomState(seed % 2**32).get_state()
    _reset(env, Draws(generator, builds=1 + number), observed=True)


def _reset(env: Any, inherited: Draws, observed: bool) -> Draws:
    from robosuite.utils.errors import RandomizationError

    np.random.set_state(inherited.generator)
    samplers = env.object_property_initializers
    try:
        for builds in range(inherited.builds + 1, inherited.builds + 1 + ATTEMPTS):
            # Each build adds the samplers of drawers and knobs again, and every copy draws.
            env.object_property_initializers = samplers * builds
            _unplace_fixtures(env)
            try:
                if observed:
                    env.reset()
                else:
                    env.sim.reset()
                    env._reset_internal()
            except RandomizationError:
                continue
            return Draws(np.random.get_state(), builds)
    finally:
        env.object_property_initializers = samplers
    raise SweepgateError(
        f"LIBERO found no room for the objects of {env.bddl_file_name} in {ATTEMPTS} resets; "
        "check that the task and its assets are upstream's"
    )


def _unplace_fixtures(env: Any) -> None:
    """An object's place on a fixture is computed as if that still stood where it was built."""
    model = env.sim.model
    for fixture in env.fixtures:
        body, built = model.body_name2id(fixture.root_body), fixture.get_obj()
        model.body_pos[body] = np.array(built.get("pos", "0 0 0").split(), dtype=float)
        turn = np.array(built.get("quat", "1 0 0 0").split(), dtype=float)
        model.body_quat[body] = turn / np.linalg.norm(turn)

"""Hardware that does not repeat itself. Forked workers inherit it."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from sweepgate.benchmarks._mujoco.stack import import_robosuite
from sweepgate.policies.seeded import Seeded


@contextmanager
def gpu_noise(seed=0):
    """Each value of each of robosuite's frames is off by up to 1, and each answer by 1e-6."""
    import_robosuite()
    from robosuite.utils.binding_utils import MjSim

    random, render, act = np.random.default_rng(seed), MjSim.render, Seeded.act

    def noisy_render(*arguments, **keywords):
        drawn = render(*arguments, **keywords)
        frame = drawn[0] if isinstance(drawn, tuple) else drawn
        frame[:] = np.clip(frame + random.integers(-1, 2, frame.shape), 0, 255)
        return drawn

    def noisy_act(self, observation):
        answer = act(self, observation)
        return answer + random.normal(0, 1e-6, np.shape(answer))

    with patch.object(MjSim, "render", noisy_render), patch.object(Seeded, "act", noisy_act):
        yield

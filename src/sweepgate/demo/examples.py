"""Training examples: states that a clumsy teacher reaches, labelled by the true one."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np

from sweepgate.benchmarks.base import Sequence, Simulator
from sweepgate.benchmarks.robosuite import Robosuite
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import Array, View
from sweepgate.demo.policy import CHUNK, read_image, read_state

CAMERA = "agentview"
EXAMPLES_PER_EPISODE = 10  # at most; the teacher needs about six
MISJUDGEMENT = 0.008  # metres by which the clumsy teacher misplaces the cube, as a learner will
DRIFT = np.array([0.12, 0.12, 0.12, 0.06, 0.06, 0.06, 0.0])  # added to its actions

# What mirroring the scene in the robot's XZ plane does to a state and to an action.
MIRRORED_STATE = np.array([1, -1, 1, 1, -1, 1, -1, 1, 1], np.float32)
MIRRORED_ACTION = np.array([1, -1, 1, -1, 1, -1, 1], np.float32)


@dataclass(frozen=True)
class Examples:
    images: Array  # (n, height, width, 3)
    states: Array  # (n, STATE_SIZE)
    chunks: Array  # (n, CHUNK, ACTION_SIZE): what the teacher does next

    def with_mirror_images(self) -> "Examples":
        """Twice as many, since the table, the hand and the camera are symmetric."""
        return Examples(
            np.concatenate([self.images, self.images[:, :, ::-1]]),
            np.concatenate([self.states, self.states * MIRRORED_STATE]),
            np.concatenate([self.chunks, self.chunks * MIRRORED_ACTION]),
        )


def training_starts(benchmark: Robosuite) -> Iterator[Sequence]:
    """Seeded by 0, 1, 2, ..., where the official starts have 32-bit digests for seeds."""
    official = benchmark.sequences()[0]
    return (replace(official, index=index, condition={"seed": index}) for index in count())


def collect(frames: int, seed: int) -> Examples:
    benchmark = Robosuite(BenchmarkSettings(name="robosuite", suites=["Lift"]))
    view = View({CAMERA: benchmark.conventions.cameras[CAMERA].size})
    teacher, random = benchmark.teacher(), np.random.default_rng(seed)
    with closing(benchmark.simulator(view)) as simulator:
        examples = (
            example
            for start in training_starts(benchmark)
            for example in _episode(simulator, teacher, start, random)
        )
        return Examples(*map(np.array, zip(*islice(examples, frames), strict=True)))


def _episode(
    simulator: Simulator, teacher: Any, start: Sequence, random: np.random.Generator
) -> Iterator[tuple[Array, Array, Array]]:
    simulator.reset(start)
    for _ in range(EXAMPLES_PER_EPISODE):
        observation = simulator.observe()
        yield read_image(observation), read_state(observation), _label(simulator, teacher)
        misjudgement, drift = random.normal(0, MISJUDGEMENT, 3), random.normal(0, DRIFT)
        for _ in range(random.integers(2, CHUNK + 1)):
            observation = simulator.observe()
            observation["cube_pos"] += misjudgement
            simulator.step(teacher.act(observation) + drift)
        if simulator.succeeded():
            return


def _label(simulator: Simulator, teacher: Any) -> Array:
    """The teacher's next chunk. The simulator is left where it was."""
    here, actions = simulator.snapshot(), []
    for _ in range(CHUNK):
        actions.append(teacher.act(simulator.observe()))
        simulator.step(actions[-1])
    simulator.restore(here)
    return np.array(actions, np.float32)

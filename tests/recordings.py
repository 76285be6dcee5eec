"""Episodes of the scripted teacher on robosuite, and files of them in robomimic's layout."""

import json
from dataclasses import dataclass, replace
from functools import cache

import h5py
import numpy as np

from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks._mujoco.hdf5 import CONTROLLER
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View

KEYS = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos", "robot0_joint_vel")
FRAME_SIZE = 48
STEP_LIMIT = 300


@dataclass(frozen=True)
class PlayedEpisode:
    """`states` and `obs` have a row more than `actions`: the last is what the last action left."""

    suite: str
    index: int
    xml: str
    actions: np.ndarray
    states: np.ndarray
    obs: dict
    solved: bool

    def cut(self, rows):
        """With only these steps, a slice."""
        steps = np.arange(len(self.actions))[rows]
        seen = [*steps, steps[-1] + 1]
        obs = {key: values[seen] for key, values in self.obs.items()}
        return replace(self, actions=self.actions[steps], states=self.states[seen], obs=obs)


def perform(suite, performers, cameras=()):
    """`performers` maps official starts to functions from an observation to an action or None."""
    benchmark = load_benchmark(BenchmarkSettings(name="robosuite", suites=[suite]))
    simulator = benchmark.simulator(View(dict.fromkeys(cameras, FRAME_SIZE)))
    try:
        sequences = benchmark.sequences()
        return [_take(simulator, sequences[i], act, cameras) for i, act in performers.items()]
    finally:
        simulator.close()


def _take(simulator, sequence, act, cameras):
    simulator.reset(sequence)
    xml = simulator.env.sim.model.get_xml()
    actions, states, seen = [], [], []
    while True:
        observation = simulator.observe()
        states.append(simulator.env.sim.get_state().flatten())
        # robomimic turns its frames upright.
        frames = {f"{c}_image": observation[f"{c}_image"][::-1] for c in cameras}
        seen.append({key: observation[key] for key in KEYS} | frames)
        over = simulator.succeeded() or len(actions) == STEP_LIMIT
        if over or (action := act(observation)) is None:
            break
        actions.append(action)
        simulator.step(action)
    obs = {key: np.array([row[key] for row in seen]) for key in seen[0]}
    rows = np.array(actions), np.array(states), obs
    return PlayedEpisode(sequence.suite, sequence.index, xml, *rows, simulator.succeeded())


def teacher():
    return load_benchmark(BenchmarkSettings(name="robosuite")).teacher().act


def playback(actions):
    rows = iter(actions)
    return lambda observation: next(rows, None)


@cache
def takes(suite="Lift", starts=(0, 1, 2), cameras=()):
    return perform(suite, dict.fromkeys(starts, teacher()), cameras)


def write_hdf5(path, episodes, control_freq=20, simulator_states=True):
    """One file of one task. Returns its path as a campaign names it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    settings = {"robots": ["Panda"], "control_freq": control_freq, "controller_configs": CONTROLLER}
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        arguments = {"env_name": episodes[0].suite, "type": 1, "env_kwargs": settings}
        data.attrs["env_args"] = json.dumps(arguments)
        for number, take in enumerate(episodes):
            group, steps = data.create_group(f"demo_{number}"), len(take.actions)
            group.attrs["num_samples"] = steps
            group["actions"] = take.actions
            for key, values in take.obs.items():
                group[f"obs/{key}"] = values[:steps]
            if simulator_states:
                group.attrs["model_file"] = take.xml
                group["states"] = take.states[:steps]
    return str(path)

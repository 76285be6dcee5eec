"""The teacher of `skills`, with one known flaw at a time."""

import numpy as np

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings

# The buttons' tops under the nominal light, how far from that a pixel may be, and how many must be.
COLOURS = {"red": (229, 27, 27), "green": (27, 175, 40), "blue": (27, 54, 242)}
BAND, PIXELS = 10, 4


def load(weights, flaw):
    teacher = load_benchmark(BenchmarkSettings(name="skills")).teacher()
    return globals()[flaw](teacher)


class Sound:
    def __init__(self, teacher):
        self.teacher = teacher

    def reset(self, seed):
        self.teacher.reset(seed)
        self.random, self.place = np.random.default_rng(seed), None

    def believed(self, observation):
        return {}

    def act(self, observation):
        state = {key: observation[key] for key in observation if not key.endswith("_image")}
        return self.teacher.act(state | self.believed(observation))


class GraspsTheBody(Sound):
    def believed(self, observation):
        return {"instruction": "lift the bottle by its body"}


class CannotAlign(Sound):
    def believed(self, observation):
        return {"holes_red_pos": observation["holes_red_pos"] + [0.04, 0, 0]}


class CannotGrasp(Sound):
    def believed(self, observation):
        return {"peg_head_pos": observation["peg_head_pos"] + [0, 0, 0.1]}


class Jitters(Sound):
    """It shakes its wrist about the vertical, which is in no task's way."""

    def act(self, observation):
        action = super().act(observation)
        action[5] += self.random.uniform(-1, 1)
        return action


class ThresholdsColours(Sound):
    """It knows where the three buttons are, and tells which is red from one frame."""

    def act(self, observation):
        if self.place is None:
            frame = observation["agentview_image"].astype(int)
            found = [np.abs(frame - colour).max(axis=2) < BAND for colour in COLOURS.values()]
            columns = [np.nonzero(mask)[1].mean() for mask in found if mask.sum() >= PIXELS]
            self.place = sorted(columns).index(columns[0]) if len(columns) == 3 else -1
        return np.zeros(7) if self.place < 0 else super().act(observation)

    def believed(self, observation):
        in_a_row = sorted(COLOURS, key=lambda name: observation[f"buttons_{name}_pos"][1])
        chosen = f"buttons_{in_a_row[self.place]}_"
        return {
            k.replace(chosen, "buttons_red_"): observation[k] for k in observation if chosen in k
        }

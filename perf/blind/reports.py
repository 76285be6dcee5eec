"""Ten public reports, re-enacted. `python -m perf.blind.reports [NAME ...]` prints the alarms."""

import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np

from perf.blind import policies, robots
from perf.blind.policies import Sound, training_data

HERE = Path(__file__).resolve()
sys.path.insert(0, str(HERE.parents[2] / "tests"))

from toy_campaigns import evaluate  # noqa: E402


class Base(Sound):
    """`bad` is the fault; without it the policy is its healthy twin."""

    robot, steps, benchmark = "arm", None, "perf.blind.robots:Generated"

    def __init__(self, weights, bad):
        super().__init__(self.robot, self.steps, 0, 1.0, 0.0, False, 1, 0.0)
        self.bad, self.queue = bad, []

    def reset(self, seed):
        super().reset(seed)
        self.queue, self.past = [], None

    def plan(self, seen, length):
        """A chunk, as the controller would act in a model of the robot."""
        model, rows = self.kind(np.random.default_rng(0)), []
        vars(model).update({key: np.array(seen[key]) for key in model.observe()})
        for _ in range(length):
            rows.append(self.control(model.observe()))
            model.step(rows[-1])
        return rows


class QueueSurvivesReset(Base):
    robot = "drone"

    def reset(self, seed):
        left = self.queue
        super().reset(seed)
        self.queue = left if self.bad else []

    def act(self, seen):
        self.queue = self.queue or self.plan(seen, 100)
        return self.queue.pop(0)


class ChunkReanchored(Base):
    robot = "two arms"

    def act(self, seen):
        now = np.insert(seen["joints"], [3, 6], 0.0)
        if not self.queue:
            self.queue, self.past = [row - now for row in self.plan(seen, 16)], now
        return self.queue.pop(0) + (now if self.bad else self.past)


class NormalisedTwice(Base):
    steps = 6000

    def act(self, seen):
        data = training_data(self.robot)[0]
        once = {k: (seen[k] - v.mean(0)) / (v.std(0) + 1e-3) for k, v in data.items()}
        return super().act(once if self.bad else seen)


class QuantilesForZScores(Base):
    steps = 6000

    def __init__(self, weights, bad):
        super().__init__(weights, bad)
        data, actions = training_data(self.robot)
        self.stats = {
            k: (v.mean(0), v.std(0), *np.quantile(v, [0.01, 0.99], axis=0))
            for k, v in (data | {"actions": actions}).items()
        }

    def act(self, seen):
        if not self.bad:
            return super().act(seen)
        *keys, (_, (mean, std, low, high)) = self.stats.items()
        seen = {k: (2 * (seen[k] - a) / (b - a + 1e-6) - 1) * s + m for k, (m, s, a, b) in keys}
        return ((super().act(seen) - mean) / (std + 1e-6) + 1) / 2 * (high - low) + low


class StateDropped(Base):
    steps = 6000

    def act(self, seen):
        zeros = {key: 0 * seen[key] for key in ("hand", "wrist", "fingers")}
        return super().act(dict(seen) | (zeros if self.bad else {}))


class JointsInActuatorOrder(Base):
    robot = "two arms"

    def act(self, seen):
        order = [1, 0, 2, 4, 3, 5] if self.bad else slice(None)
        return super().act(dict(seen) | {"joints": seen["joints"][order]})


class RecordedOncePerChunk(Base):
    def __init__(self, weights, bad):
        super().__init__(weights, bad)
        data, actions = training_data(self.robot)
        rows = np.arange(len(actions))
        data = {k: v[rows // 8 * 8 if bad else rows] for k, v in data.items()}
        with mock.patch.object(policies, "training_data", lambda _: (data, actions)):
            self.control = policies.network.__wrapped__(self.robot, 6000, 0)


class FirstObservationKept(Base):
    def act(self, seen):
        self.past = self.past if self.bad and self.past else dict(seen)
        return super().act(self.past)


class HistoryPerChunk(Base):
    """It takes its speed from the last two places, which in training were one step apart."""

    robot = "drone"

    def act(self, seen):
        place, before = seen["place"], seen["place"] if self.past is None else self.past
        speed, self.past = place - before if self.bad else seen["speed"], place
        return np.array(self.plan(dict(seen) | {"speed": speed}, 4))


class FreeDrone(robots.Drone):
    def step(self, action):
        self.speed = self.speed + 0.04 / 0.9 * (action - action.clip(-1, 1))
        return super().step(action)


class Unclipped(robots.Generated):
    def simulator(self, view, fast=True):
        return robots.World(FreeDrone, view, self.settings.options)


class ClipLeftOut(Base):
    robot, benchmark = "drone", f"{HERE}:Unclipped"

    def act(self, seen):
        raw = 6 * (2 * (seen["goal"] - seen["place"]) - 9 * seen["speed"])
        return raw if self.bad else raw.clip(-1, 1)


REPORTS = {
    "queue-survives-reset": ("huggingface/lerobot/issues/1116", QueueSurvivesReset),
    "chunk-reanchored": ("huggingface/lerobot/pull/4057", ChunkReanchored),
    "normalised-twice": ("ARISE-Initiative/robomimic/pull/81", NormalisedTwice),
    "quantiles-for-z-scores": ("Physical-Intelligence/openpi/pull/971", QuantilesForZScores),
    "state-dropped": ("strands-labs/robots/pull/897", StateDropped),
    "joints-in-actuator-order": ("strands-labs/robots/pull/3851", JointsInActuatorOrder),
    "recorded-once-per-chunk": ("strands-labs/robots/pull/798", RecordedOncePerChunk),
    "first-observation-kept": ("DKuan/MADDPG_torch/pull/4", FirstObservationKept),
    "history-per-chunk": ("huggingface/lerobot/pull/4638", HistoryPerChunk),
    "clip-left-out": ("ray-project/ray/pull/4413", ClipLeftOut),
}


def alarms(kind, bad):
    benchmark = {"name": kind.benchmark, "cameras": [], "options": {"robot": kind.robot}}
    campaign = {
        "campaign": "test",
        "benchmark": benchmark | {"sequences": 20},
        "teacher": {"source": "scripted"},
        "checkpoints": {"a": {"policy": f"{HERE}:{kind.__name__}", "options": {"bad": bad}}},
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(None):
        gates = evaluate(campaign).results.gates.query("verdict in ['warn', 'fail']")
    return [f"{row.gate} {row.verdict}: {row.message}" for row in gates.itertuples()]


if __name__ == "__main__":
    for name in sys.argv[1:] or REPORTS:
        url, kind = REPORTS[name]
        print(f"{name} (https://github.com/{url})", *alarms(kind, True), sep="\n    ", flush=True)

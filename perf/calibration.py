"""Calibration on robosuite's Lift, with a perturbed simulator standing in for the robot.

    python perf/calibration.py [--starts 300] [--trials 20]

No robot is involved. The policy runs every start in the nominal simulator and in each stand-in.
A stand-in's rate over all starts is the truth, and a few starts at a time are resampled from them.
"""

import argparse

import numpy as np
import pandas as pd

from sweepgate.analysis.calibration import prediction_powered
from sweepgate.benchmarks.robosuite.benchmark import Robosuite
from sweepgate.benchmarks.robosuite.simulator import RobosuiteSimulator
from sweepgate.benchmarks.robosuite.teacher import lift
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

STEPS = 50
RESAMPLES = 5000
MISJUDGEMENT = 1.0  # the policy sees the cube this much further from the table's centre
ACTION_NOISE = 0.05
# The share of a commanded motion that the arm makes, and the error of the cube's pose in metres.
STAND_INS = {"mild": (0.95, 0.002), "medium": (0.9, 0.003), "strong": (0.8, 0.008)}
PAPER = {"rate": 0.65, "real-only": 0.115, "calibrated": 0.026}  # arXiv:2605.19986, pi 0.5


class Noisy:
    """The scripted teacher, with a shaky hand and an eye that is worse away from the centre."""

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)

    def act(self, observation):
        seen = dict(observation)
        seen["cube_pos"] = seen["cube_pos"] * [1 + MISJUDGEMENT, 1 + MISJUDGEMENT, 1]
        action = lift(seen)
        action[:3] += self.rng.normal(0, ACTION_NOISE, 3)
        return np.clip(action, -1, 1)


def stand_in(strength, offset):
    class Perturbed(RobosuiteSimulator):
        def step(self, action, absolute=False):
            super().step(action * np.append(np.full(6, strength), 1), absolute)

        def observe(self):
            observation = super().observe()
            observation["cube_pos"] = observation["cube_pos"] + [offset, offset, 0]
            return observation

    class StandIn(Robosuite):
        def simulator(self, view, fast=True):
            return Perturbed(view, fast)

    return StandIn


def outcomes(kind, starts, seed):
    settings = BenchmarkSettings(name="robosuite", sequences=starts, cameras=[], max_steps=STEPS)
    benchmark = kind(settings)
    resolution = resolve(None, benchmark.conventions, [])
    with Runner(benchmark) as runner:
        rollouts = [runner.evaluate(Noisy(), resolution, s, seed)[0] for s in benchmark.sequences()]
    if errors := [rollout.error for rollout in rollouts if rollout.error]:
        raise SystemExit(errors[0])
    return np.array([rollout.outcome == "success" for rollout in rollouts], float)


def resampled(real, sim, trials):
    rng = np.random.default_rng(0)
    rows = []
    for drawn in rng.integers(len(real), size=(RESAMPLES, len(real))):
        tried, others = drawn[:trials], drawn[trials:]
        estimate = prediction_powered(real[tried], sim[tried], sim[others])
        rows.append(vars(estimate) | {"real": real[tried].mean()})
    found, truth = pd.DataFrame(rows), real.mean()
    calibrated = found["value"].clip(0, 1)
    return {
        "true rate": truth,
        "agreement": np.mean(real == sim),
        "sim-only bias": sim.mean() - truth,
        "calibrated bias": calibrated.mean() - truth,
        "real-only spread": found["real"].std(),
        "calibrated spread": calibrated.std(),
        "coverage": np.mean((found["low"] <= truth) & (truth <= found["high"])),
    }


def agreement_needed():
    """For the paper's cut, given endless simulated episodes at the robot's own rate.

    The spread falls by sqrt(1 - r²), and outcomes correlate by r = 1 - disagreement / 2p(1 - p).
    """
    correlation = np.sqrt(1 - (PAPER["calibrated"] / PAPER["real-only"]) ** 2)
    return 1 - (1 - correlation) * 2 * PAPER["rate"] * (1 - PAPER["rate"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--starts", type=int, default=300)
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    sim = outcomes(Robosuite, arguments.starts, seed=0)
    # A robot does not repeat the simulator's noise, so each stand-in has a seed of its own.
    robots = {
        f"{name} stand-in": outcomes(stand_in(*settings), arguments.starts, seed)
        for seed, (name, settings) in enumerate(STAND_INS.items(), 1)
    }
    table = {name: resampled(real, sim, arguments.trials) for name, real in robots.items()}
    print(pd.DataFrame(table).round(3).to_string())
    print(
        f"The paper's cut from {PAPER['real-only']:.1%} to {PAPER['calibrated']:.1%} "
        f"needs an agreement of {agreement_needed():.1%}."
    )

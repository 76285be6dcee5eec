"""Real robosuite behind adapters that each have one fault. `load` reads it from `options.fault`."""

import os

import numpy as np

from sweepgate.benchmarks import load_benchmark


def load(settings):
    fault = settings.options["fault"]
    benchmark = load_benchmark(settings.model_copy(update={"name": "robosuite", "options": {}}))
    healthy = benchmark.simulator

    def simulator(view, fast=True):
        made = healthy(view, fast)
        globals()[fault](made, benchmark, fast)
        return made

    benchmark.simulator = simulator
    return benchmark


def halved_actions(simulator, benchmark, fast):
    step = simulator.step
    simulator.step = lambda a, absolute=False: step(np.append(a[:6] / 2, a[6]), absolute)


def blind_oracle(simulator, benchmark, fast):
    simulator.succeeded = lambda: False


def start_overwritten(simulator, benchmark, fast):
    restore = simulator.restore

    def restore_then_reset(start):
        restore(start)
        simulator.reset(benchmark.sequences()[1])

    simulator.restore = restore_then_reset


def starts_repeat(simulator, benchmark, fast):
    reset = simulator.reset
    simulator.reset = lambda sequence: reset(benchmark.sequences()[0])


def gripper_survives_reset(simulator, benchmark, fast):
    step, last = simulator.step, [-1.0]

    def ramped(action, absolute=False):
        last[0] += 0.3 * (action[6] - last[0])
        step(np.append(action[:6], last[0]), absolute)

    simulator.step = ramped


def fast_path_rounds(simulator, benchmark, fast):
    if fast:
        step = simulator.step
        simulator.step = lambda a, absolute=False: step(a.astype(np.float32), absolute)


def node_dependent(simulator, benchmark, fast):
    """Physics that is off by $NODE_ERROR."""
    step, error = simulator.step, float(os.environ.get("NODE_ERROR", 0))
    simulator.step = lambda a, absolute=False: step(a + error, absolute)


def black_frames(simulator, benchmark, fast):
    observe = simulator.observe

    def black():
        observation = observe()
        observation["agentview_image"] = np.zeros((84, 84, 3), np.uint8)
        return observation

    simulator.observe = black

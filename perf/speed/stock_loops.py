"""Each benchmark's own loop, `env.reset` and `env.step`. The floor is timed inside it."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from perf.speed.episodes import CHUNK, Work
from perf.speed.turns import Meter
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks._mujoco import frames, scenes, stack
from sweepgate.benchmarks.base import Sequence
from sweepgate.benchmarks.calvin import stock
from sweepgate.benchmarks.calvin.renderer import choose_renderer
from sweepgate.benchmarks.calvin.scenes import state_of
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import Condition
from sweepgate.benchmarks.libero import package, tasks
from sweepgate.benchmarks.libero.simulator import DUMMY_ACTION, DUMMY_STEPS
from sweepgate.benchmarks.robosuite.tasks import make_task
from sweepgate.contracts.native import Array, View


class Timed:
    """Takes the place of a function of an engine, and adds up the CPU time spent in it."""

    def __init__(self, module: str, name: str) -> None:
        engine = importlib.import_module(module)
        self.function, self.seconds = getattr(engine, name), 0.0
        setattr(engine, name, self)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        began = time.process_time()
        result = self.function(*arguments, **keywords)
        self.seconds += time.process_time() - began
        return result


class Calvin:
    def __init__(self, benchmark: Any, view: View, first: Sequence) -> None:
        egl = bool(view.cameras) and choose_renderer("egl") == "egl"
        self.oracle = stock.open_oracle(benchmark.checkout)
        self.physics = Timed("pybullet", "stepSimulation")
        self.env = stock.open_env(benchmark.checkout, first.suite, view.cameras, egl)

    def reset(self, sequence: Sequence) -> Any:
        self.env.reset(*start_of(Condition(**sequence.condition)))
        self.start, self.task = self.env.get_info(), sequence.subtasks[0].task
        return self.env.get_obs()

    def step(self, action: Array) -> Any:
        observation, _, _, info = self.env.step(action)
        self.oracle.get_task_info_for_set(self.start, info, {self.task})
        return observation

    def state(self) -> Array:
        return state_of(**self.env.get_state_obs()).flat

    def draw(self) -> float:
        bullet: Any = importlib.import_module("pybullet")
        plain = bullet.getCameraImage
        bullet.getCameraImage = partial(plain, flags=bullet.ER_NO_SEGMENTATION_MASK)
        timed = Timed("pybullet", "getCameraImage")
        for camera in self.env.cameras:
            camera.render()
        bullet.getCameraImage = plain
        return timed.seconds


class Lift:
    """With soft resets: a hard one would draw another cube."""

    def __init__(self, benchmark: Any, view: View, first: Sequence) -> None:
        stack.start_renderer("egl")
        self.view, self.fixtures = view, list[str]()
        self.physics = Timed("mujoco", "mj_step")
        self.env = self.make(benchmark, first, **frames.camera_settings(view))

    def make(self, benchmark: Any, first: Sequence, **settings: Any) -> Any:
        return scenes.build(partial(make_task, first.suite), **settings)

    def reset(self, sequence: Sequence) -> Any:
        np.random.seed(sequence.condition["seed"])
        return self.env.reset()

    def step(self, action: Array) -> Any:
        return self.env.step(action)[0]

    def state(self) -> Array:
        return mujoco_state(self.env, self.fixtures)

    def draw(self) -> float:
        began = time.process_time()
        for camera, size in self.view.cameras.items():
            self.env.sim.render(size, size, camera_name=camera)
        return time.process_time() - began


class Libero(Lift):
    """The loop of OpenVLA and openpi."""

    def make(self, benchmark: Any, first: Sequence, **settings: Any) -> Any:
        self.task = tasks.by_name()[first.condition["task"]]
        self.fixtures = self.task.fixtures()
        env = package.stock_env(self.task.bddl, benchmark.root, **settings)
        np.random.seed(first.condition["seed"])
        return env

    def reset(self, sequence: Sequence) -> Any:
        env = self.env
        env.reset()
        env.sim.set_state_from_flattened(self.task.init_states()[sequence.condition["start"]])
        env.sim.forward()
        env._post_process()
        env._update_observables(force=True)
        return [self.step(DUMMY_ACTION) for _ in range(DUMMY_STEPS)][-1]


LOOPS: dict[str, Callable[..., Any]] = {"calvin": Calvin, "libero": Libero, "robosuite": Lift}


def mujoco_state(env: Any, fixtures: list[str]) -> Array:
    return scenes.read_state(env, [env.sim.model.body_name2id(name) for name in fixtures]).flat


def play(work: Work, meter: Meter) -> None:
    """It draws at every step whatever the chunk, so one run serves all lengths."""
    benchmark = load_benchmark(work.settings)
    cameras = {name: benchmark.conventions.cameras[name] for name in work.cameras}
    view = View({name: camera.size for name, camera in cameras.items()})
    loop = LOOPS[work.settings.name](benchmark, view, work.sequences[0])
    physics, drawing = [], []
    for episode, sequence in enumerate(work.sequences):
        observation = loop.reset(sequence)
        for step, action in enumerate(work.actions[episode]):
            seen = [camera.frame(observation) for camera in cameras.values()]
            meter.look((episode, step), seen, loop.state)
            before = loop.physics.seconds
            observation = loop.step(action.copy())
            physics.append(loop.physics.seconds - before)
            if step % CHUNK == CHUNK - 1:
                with meter.off_the_clock():
                    drawing.append(loop.draw())
                    meter.figures.physics = float(np.mean(physics))
                    meter.figures.drawing = float(np.mean(drawing))

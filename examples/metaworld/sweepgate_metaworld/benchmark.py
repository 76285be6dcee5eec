"""The ten tasks of MT10. A suite is one task, and a sequence one of its fifty goals."""

import os
import warnings

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.base import Benchmark, Sequence, Simulator, Step, Subtask
from sweepgate.benchmarks.egl import working_device
from sweepgate.benchmarks.settings import read_count, read_suites, refuse_options, refuse_root
from sweepgate.contracts.native import Actions, Camera, Conventions, Part

INSTRUCTIONS = {  # Meta-World has none of its own
    "reach-v3": "reach the goal",
    "push-v3": "push the puck to the goal",
    "pick-place-v3": "pick up the puck and hold it at the goal",
    "door-open-v3": "open the door",
    "drawer-open-v3": "open the drawer",
    "drawer-close-v3": "close the drawer",
    "button-press-topdown-v3": "press the button from above",
    "peg-insert-side-v3": "insert the peg sideways",
    "window-open-v3": "slide the window open",
    "window-close-v3": "slide the window shut",
}
GOALS, GOAL_SEED, STEP_LIMIT = 50, 42, 500


class MetaWorld(Benchmark):
    packages = ("metaworld", "mujoco")
    perturbs = False
    conventions = Conventions(
        cameras={
            n: Camera((f"{n}_image",), 480, "rot180") for n in ("corner", "corner2", "corner3")
        },
        default_cameras=("corner2",),
        actions=Actions(Part("position", 3, scale=0.01), Part("gripper", open=-1, close=1)),
    )

    def __init__(self, settings):
        super().__init__(settings)
        self.suites = read_suites(settings, INSTRUCTIONS, list(INSTRUCTIONS))
        self.count = read_count(settings, GOALS, most=GOALS)
        refuse_options(settings)
        refuse_root(settings)

    def sequences(self):
        return [
            Sequence(task, goal, (Subtask(task, INSTRUCTIONS[task]),), goal)
            for task in self.suites
            for goal in range(self.count)
        ]

    def step_limit(self, sequence):
        return STEP_LIMIT

    def simulator(self, view, fast=True):
        return MetaWorldSimulator(view)

    def teacher(self):
        return Teacher()


class MetaWorldSimulator(Simulator):
    def __init__(self, view):
        # MuJoCo reads these as it is imported. Left alone, every job would draw on the first GPU.
        if (device := working_device()) is not None:
            os.environ.update(MUJOCO_GL="egl", MUJOCO_EGL_DEVICE_ID=str(device))
        self.renderer = "egl" if view.cameras else None
        self.cameras, self.task, self.renderers = view.cameras, None, {}

    def reset(self, sequence):
        import metaworld  # here, since a login node never needs it

        if sequence.suite != self.task:
            self.close()
            self.task, self.env = sequence.suite, metaworld.ALL_V3_ENVIRONMENTS[sequence.suite]()
            self.env.max_path_length = np.inf  # it raises at its limit, and a campaign may set one
            self.goals = metaworld.MT1(self.task, seed=GOAL_SEED).train_tasks
        self.env.set_task(self.goals[sequence.condition])
        self.seen, self.info = self.env.reset()

    def step(self, action):
        self.seen, reward, _, _, self.info = self.env.step(action.astype(float))
        return Step(reward)

    def observe(self):
        frames = {f"{name}_image": Later(lambda n=name: self.draw(n)) for name in self.cameras}
        return LazyDict(state=self.seen.copy(), **frames)

    def succeeded(self):
        return bool(self.info.get("success"))

    def draw(self, camera):
        import mujoco

        model, side = self.env.model, self.cameras[camera]
        if side not in self.renderers:
            model.vis.global_.offwidth = model.vis.global_.offheight = side
            self.renderers[side] = mujoco.Renderer(model, side, side)
        self.renderers[side].update_scene(self.env.data, camera)
        return self.renderers[side].render()

    def close(self):
        while self.renderers:
            self.renderers.popitem()[1].close()


class Teacher:
    """Meta-World's scripted policies, chosen by the instruction."""

    def reset(self, seed):
        """They keep no state."""

    def act(self, observation):
        from metaworld.policies import ENV_POLICY_MAP

        task = next(t for t, text in INSTRUCTIONS.items() if text == observation["instruction"])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that the action will be clipped
            return ENV_POLICY_MAP[task]().get_action(observation["state"]).clip(-1, 1).astype(float)

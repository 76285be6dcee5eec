"""A `Simulator` over any robosuite environment. Its snapshots are of one Panda under OSC_POSE."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks._mujoco import frames, releases, scenes, snapshots
from sweepgate.benchmarks._mujoco.perturb import Appearance
from sweepgate.benchmarks._mujoco.stack import import_robosuite, seeded, start_renderer
from sweepgate.benchmarks._mujoco.stepping import Stepper, can_step_fast
from sweepgate.benchmarks.base import Sequence, Simulator, Snapshot, State, Step, Subtask
from sweepgate.contracts.native import Array, View


def displacement(start: Array, now: Array) -> float:
    """The furthest that any of these points has moved, not counting a fall.

    A reset leaves objects above the table, and their settling is no effect of the robot.
    """
    moved = now - start
    moved[:, 2] = np.maximum(moved[:, 2], 0.0)
    return float(np.sqrt((moved * moved).sum(axis=1).max()))


class MujocoSimulator(Simulator):
    """It holds one scene at a time, and builds a model only when the scene changes.

    A scene is a name that `make_env` knows, or that and a demonstration's stored model.
    `restore` takes a `snapshot()`, or a recorded start: `scene`, `state` (time, `qpos`, `qvel`)
    and perhaps `xml`.
    """

    resumes = True

    def __init__(self, view: View, fast: bool = True, renderer: str = "auto") -> None:
        import_robosuite(renderer)
        self.renderer = start_renderer(renderer) if view.cameras else None
        self.view = view
        self.fast = fast
        self.env: Any = None
        self.scene = ""
        self._xml = ""
        self._seed: int | None = None
        self._as_built: Snapshot = {}
        self._stepper: Stepper | None = None
        self._frame_keys = frames.frame_keys(view)

    # What a benchmark fills in.

    @abstractmethod
    def make_env(self, scene: str, **settings: Any) -> Any:
        """The scene's stock environment. `settings` are keyword arguments for it."""

    @abstractmethod
    def scene_of(self, sequence: Sequence) -> str: ...

    @abstractmethod
    def seed_of(self, sequence: Sequence) -> int:
        """The seed of numpy's global generator during `start`."""

    @abstractmethod
    def tracked(self, subtask: Subtask) -> Array:
        """Where the subtask's object is now, as `(points, 3)`."""

    def start(self, sequence: Sequence) -> None:
        """The official reset, on a model that is as it was built. It may call `step`."""
        scenes.reset(self.env)

    def fixtures(self) -> list[str]:
        """The bodies whose pose lives in the model and belongs in `state()`."""
        return []

    def repair_model(self, env: Any, xml: str) -> str:
        """Make a demonstration's stored model loadable here."""
        return scenes.repair_model(env, xml)

    def post_process(self) -> None:
        """What the environment does after a step or a change of state, besides its reward."""

    # The protocol.

    def reset(self, sequence: Sequence) -> None:
        self._load(self.scene_of(sequence), "")
        self._appearance.apply(sequence.perturbation)
        self._seed = self.seed_of(sequence)
        with seeded(self._seed, self.env):
            self.start(sequence)
        self.begin(sequence.subtasks[0])

    def restore(self, start: Snapshot) -> None:
        self._load(str(start["scene"]), str(start.get("xml", "")))
        self._appearance.apply(None)
        self._seed = int(start["seed"]) if "seed" in start else None
        if snapshots.is_complete(start):
            snapshots.apply(self.env, start)
        else:
            scenes.go_to_recorded(self.env, start["state"])
            self.refresh()

    def refresh(self) -> None:
        """Bring observations up to date after writing to the simulation, as upstream does."""
        self.env.sim.forward()
        self.post_process()
        self.env._update_observables(force=True)

    def snapshot(self) -> Snapshot:
        origin = {"scene": self.scene, "xml": self._xml or None, "seed": self._seed}
        named = {key: np.array(value) for key, value in origin.items() if value is not None}
        return {**named, **snapshots.capture(self.env)}

    def begin(self, subtask: Subtask) -> None:
        self.subtask = subtask
        self._tracked_start = np.array(self.tracked(subtask))

    def step(self, action: Array, absolute: bool = False) -> Step | None:
        self.advance(action, absolute)
        return None

    def advance(self, action: Array, absolute: bool) -> Step | None:
        """What the stock step tells, if that was taken. The fast one computes no reward."""
        releases.set_absolute(self.env, absolute)
        if self._stepper is not None and self._stepper.ready:
            self._stepper.step(np.array(action))
            self.post_process()
            return None
        _, reward, done, _ = self.env.step(np.array(action))
        return Step(reward, bool(done))

    def observe(self) -> LazyDict:
        values = self.env._get_observations()
        drawn = {key: values.pop(key, None) for key in self._frame_keys}
        observation = LazyDict({key: value.copy() for key, value in values.items()})
        moment = frames.last_moment(self.env)
        for key, frame in drawn.items():
            lazy = partial(self._drawer.frame, moment, key)
            observation[key] = Later(lazy if self.fast else frame.copy)
        return observation

    def succeeded(self) -> bool:
        return bool(self.env._check_success())

    def effect(self) -> float:
        return displacement(self._tracked_start, self.tracked(self.subtask))

    def state(self) -> State:
        return scenes.read_state(self.env, self._fixtures)

    def close(self) -> None:
        if self.env is not None:
            self._drawer.close()
            self.env.close()
            self.env = self._stepper = None

    def _load(self, scene: str, xml: str) -> None:
        """Have the scene's model, as it was built."""
        if self.env is not None and (scene, xml) == (self.scene, self._xml):
            snapshots.apply_model(self.env, self._as_built)
            return
        # GL frees by number in whichever context is current, so the old one has to go first.
        MujocoSimulator.close(self)
        sensors = frames.camera_settings(View() if self.fast else self.view)
        env = scenes.build(partial(self.make_env, scene), **sensors)
        if xml:
            scenes.load_stored_model(env, xml, self.repair_model)
        for camera in self.view.cameras:
            if camera not in env.sim.model.camera_names:
                raise SweepgateError(
                    f"benchmark.cameras: {scene} has no '{camera}'; "
                    + nearest(camera, env.sim.model.camera_names)
                )
        frames.keep_moments(env)
        self.env, self.scene, self._xml = env, scene, xml
        self._drawer, self._appearance = frames.FrameDrawer(env, self.view), Appearance(env)
        self._stepper = Stepper(env) if self.fast and can_step_fast(env) else None
        self._as_built = snapshots.capture_model(env)
        self._fixtures = [env.sim.model.body_name2id(name) for name in self.fixtures()]

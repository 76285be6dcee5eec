"""What a benchmark provides. Gates and sweep know a benchmark through this file alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sweepgate.base.digests import digest_path
from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import LazyDict
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import Array, Chunk, Conventions, RobotState, View

# An exact start, which only its benchmark reads. Arrays (text as 0-d arrays), so `.npz` holds it.
Snapshot = Mapping[str, Array]

MOVED = 0.01  # metres or radians of `effect` that make a coarse success: more than a brush


@dataclass(frozen=True)
class Subtask:
    task: str
    instruction: str
    replaces: str | None = None  # under a changed instruction: the task the scene was posed for


@dataclass(frozen=True)
class Perturbation:
    """A change to what the cameras see, and to nothing else.

    Every camera but those on the wrist moves in its own frame: x to the right, y up, z backwards.
    """

    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)  # metres
    pan: float = 0.0  # radians about y
    tilt: float = 0.0  # radians about x
    ambient: tuple[float, float, float] = (0.0, 0.0, 0.0)  # added red, green and blue; 1 is full

    @property
    def moves_camera(self) -> bool:
        return any((*self.shift, self.pan, self.tilt))

    def camera_motion(self) -> Array:
        """The moved camera's pose in the frame of the unmoved one, as a 4 by 4 matrix."""
        (cp, ct), (sp, st) = np.cos([self.pan, self.tilt]), np.sin([self.pan, self.tilt])
        motion = np.eye(4)
        motion[:3, :3] = [[cp, sp * st, sp * ct], [0, ct, -st], [-sp, cp * st, cp * ct]]
        motion[:3, 3] = self.shift
        return motion


@dataclass(frozen=True)
class Sequence:
    """One official reset and the subtasks that follow it."""

    suite: str
    index: int  # within the suite; it does not change when the campaign asks for more sequences
    subtasks: tuple[Subtask, ...]
    condition: Any  # what fixes the start, as JSON could hold it; equal conditions, equal starts
    perturbation: Perturbation | None = None  # a variant's; a benchmark lists its own without


@dataclass(frozen=True)
class State:
    """Where everything is, as float64: joint positions and object poses, without velocities."""

    robot: Array
    scene: Array

    @property
    def flat(self) -> Array:
        return np.concatenate([self.robot, self.scene])


@dataclass(frozen=True)
class Demonstration:
    """One teacher episode of one subtask."""

    name: str
    suite: str
    subtask: Subtask
    start: Snapshot
    actions: Array  # (steps, dim), relative, as the source holds them
    states: Array  # (steps or steps + 1, n): `State.flat` as recorded before each action
    absolute_actions: Array | None = None  # the same motion as poses, where the source has them
    frames: Mapping[str, Array] = field(default_factory=dict)  # by camera: the stored first frame


@dataclass(frozen=True)
class Replay:
    """What a list of actions did. It goes on to the last action, even after success."""

    states: Array  # (steps + 1, n): `State.flat` at the start and after each action
    completion: int | None  # the number of steps after which the task was first solved
    # What the observation says after the first action, by `Conventions.robot`.
    reported: RobotState | None = field(default=None, kw_only=True)

    @property
    def success(self) -> bool:
        return self.completion is not None


@dataclass(frozen=True)
class Progress:
    """How far the current subtask has come. What has once been true stays so."""

    stages: Mapping[str, bool] = field(default_factory=dict)  # in the order of the skill graph
    coarse: bool | None = None  # the object moved, by whichever part and in whichever way
    old_task: bool | None = None  # the task that the subtask `replaces` has been done
    # For each stage, those that it must come after. Left empty: the one listed before it.
    after: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Quirk:
    """The result of probing the installed simulator for a behaviour known to change scores."""

    name: str
    present: bool
    message: str  # what was seen, what it means and what to change
    task: str | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    rollouts: int = 0


@dataclass(frozen=True)
class DataHabits:
    """Flaws of the benchmark's published data. Models are trained on them, so they only warn."""

    lead: int = 0  # steps by which observations are ahead of their actions
    stated_hz: float | None = None  # the wrong rate that converted copies state


class Simulator(ABC):
    """A running simulation of any of the benchmark's suites. A process holds one at a time."""

    renderer: str | None = None  # once a frame may be asked for; a score never mixes two
    resumes = False  # a snapshot holds velocities and the controller, so a motion goes on from it

    @abstractmethod
    def reset(self, sequence: Sequence) -> None:
        """Go to the sequence's official start: the same bits, whatever ran before.

        Its `perturbation` holds until the next `reset` or `restore`.
        """

    @abstractmethod
    def restore(self, start: Snapshot) -> None:
        """Go to an exact start: the same bits, whatever ran before."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The present state, for `restore` in this process or another."""

    @abstractmethod
    def begin(self, subtask: Subtask) -> None:
        """Judge success and effect for this subtask from now on."""

    @abstractmethod
    def step(self, action: Array, absolute: bool = False) -> None:
        """Advance one control step. It draws nothing, and leaves `action` as it is."""

    @abstractmethod
    def observe(self) -> LazyDict:
        """A new dict of the simulator's own keys and values, which the caller may change.

        Frames are `Later` values, valid until the next `step`, `reset` or `restore`. A nested
        mapping that holds frames is a `LazyDict` too.
        """

    @abstractmethod
    def succeeded(self) -> bool:
        """The benchmark's official verdict on the current subtask."""

    @abstractmethod
    def effect(self) -> float:
        """How far the current subtask's object has moved since `begin`, in metres or radians."""

    def progress(self) -> Progress:
        """It is asked after every step of a rollout, and changes nothing in the simulation."""
        return Progress()

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def close(self) -> None: ...


class Benchmark(ABC):
    """A set of sequences, and the simulator that runs them.

    Making one checks the settings and raises `SweepgateError` for what is wrong or missing. It is
    quick and imports no simulator, nor do `sequences` and `identity`: a login node runs them.
    """

    conventions: Conventions
    data_habits = DataHabits()
    requested: BenchmarkSettings  # the campaign's, where a factory has passed other `settings` on

    def __init__(self, settings: BenchmarkSettings) -> None:
        self.settings = settings

    @abstractmethod
    def sequences(self) -> list[Sequence]:
        """The campaign's sequences, suite by suite. In a suite, `index` counts 0, 1, 2, ..."""

    @abstractmethod
    def step_limit(self, sequence: Sequence) -> int:
        """The official limit on the steps of one subtask."""

    @abstractmethod
    def identity(self) -> Mapping[str, str]:
        """The versions and content digests that results depend on. No paths."""

    @abstractmethod
    def simulator(self, view: View, fast: bool = True) -> Simulator:
        """Start the simulator. With `fast` off, it steps and draws by upstream's own code."""

    @abstractmethod
    def replay_bare(self, demonstration: Demonstration) -> Replay:
        """Replay by upstream's recipe on the stock environment, using no code of `Simulator`."""

    def official_start(self, demonstration: Demonstration) -> Sequence | None:
        """The official start at which the demonstration's task is posed most nearly."""
        for sequence in self.sequences():
            first = sequence.subtasks[0].task
            if (sequence.suite, first) == (demonstration.suite, demonstration.subtask.task):
                return sequence
        return None

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        """The same start with one attribute of the instruction changed, where there is one.

        It has one subtask, which `replaces` the sequence's first. It imports no simulator.
        """
        return None

    def teacher(self) -> Any | None:
        """A new scripted policy that solves the tasks from observations without frames."""
        return None

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        """Read lazily, taking the tasks in turn, so that the first few cover the most tasks."""
        raise SweepgateError(f"teacher.source: {self.settings.name} reads no demonstrations")

    def data_digest(self, path: Path) -> str:
        """A digest of the demonstrations at `path`. Override it if they are too large to read."""
        return digest_path(path)

    def departures(self) -> list[str]:
        """How its settings leave the official protocol, other than in starts and step limit."""
        return [f"benchmark option {name} set" for name in self.settings.options]

    def quirks(self) -> list[Quirk]:
        """Probe the installed simulator. No `Simulator` is open meanwhile.

        It runs in a CPU job, which may have no renderer.
        """
        return []

    def drawing_quirks(self) -> list[Quirk]:
        """The same for probes that draw. They run with the sweep's resources."""
        return []

    def adopt(self, model: Any) -> Any:
        """Wrap a model written for the benchmark's own harness as a policy; pass others on."""
        return model

    def chunk(self, output: Any) -> Chunk:
        """A policy's output as rows of actions."""
        actions = np.array(output)
        return Chunk(np.atleast_2d(actions if actions.dtype.kind == "f" else actions.astype(float)))

    def check(self, chunk: Chunk) -> None:
        """Raise `ValueError` unless the simulator can take these actions."""
        dim = self.conventions.actions.dim
        if chunk.actions.ndim != 2 or chunk.actions.shape[1] != dim or not len(chunk.actions):
            raise ValueError(
                f"the actions have shape {chunk.actions.shape}; expected ({dim},) or (steps, {dim})"
            )
        if chunk.absolute and not self.conventions.actions.absolute:
            raise ValueError("the actions are target poses; this benchmark takes displacements")
        if not np.isfinite(chunk.actions).all():
            raise ValueError("the actions hold NaN or infinity")

    def official_results(self, rollouts: pa.Table) -> Mapping[str, str]:
        """Files in the benchmark's own format, as name: text, from the nominal rollouts."""
        return {}

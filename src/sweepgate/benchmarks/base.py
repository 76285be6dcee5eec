"""What a benchmark provides. Gates and sweep know a benchmark through this file alone.

An adapter implements the abstract methods. Each of the others is an ability that it may add.
"""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Mapping

import numpy as np

from sweepgate.base.digests import digest_file, digest_of, digest_path
from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import numbers
from sweepgate.base.recording.sweepgate_recorder import SWEEPGATE, Notes
from sweepgate.contracts.native import Array, Chunk, Conventions, RobotState, View

if TYPE_CHECKING:
    import pyarrow as pa

    from sweepgate.campaign.model import BenchmarkSettings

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
class Unperturbed:
    """The start of which one of a benchmark's own sequences is a perturbed copy."""

    sequence: Sequence
    changes: Literal["instruction", "frames", "robot"]  # where a policy should see a difference


@dataclass(frozen=True)
class Body:
    """A loose object of the task."""

    position: Array  # metres, with z up
    in_view: bool | None = None  # of a camera that the policy reads; None if that is not known


@dataclass(frozen=True)
class State:
    """Where everything is, as float64: joint positions and object poses, without velocities."""

    robot: Array
    scene: Array

    @property
    def flat(self) -> Array:
        return np.concatenate([self.robot, self.scene])


@dataclass(frozen=True)
class Step:
    """What a step brought."""

    reward: float | None = None
    ended: bool = False  # the simulator ends the episode here, whatever its outcome


@dataclass(frozen=True)
class Demonstration:
    """One teacher episode of one subtask."""

    name: str
    suite: str
    subtask: Subtask
    start: Snapshot
    actions: Array  # (steps, dim), as the simulator takes them by default
    states: Array  # (steps or steps + 1, n): `State.flat` as recorded before each action
    absolute_actions: Array | None = None  # the same motion as poses, where the source has them
    frames: Mapping[str, Array] = field(default_factory=dict)  # by camera: the stored first frame


@dataclass(frozen=True)
class Replay:
    """What a list of actions did. It goes on to the last action, even after success."""

    states: Array  # (steps + 1, n): `State.flat` at the start and after each action
    completion: int | None  # the number of steps after which the task was first solved
    # What the observation says after the first action, of the first arm.
    reported: RobotState | None = None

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


@dataclass(frozen=True)
class Plugin:
    """Code that is not sweepgate's and that a benchmark runs. A change to it reruns the work."""

    root: Path  # from which it is imported
    digest: str | None  # of the adapter's factory, unless that is one of ours
    notes: Notes = field(default_factory=Notes)  # what it has used in this process


class Simulator(ABC):
    """A running simulation of any of the benchmark's suites. A process holds one at a time."""

    renderer: str | None = None  # once a frame may be asked for; a score never mixes two
    resumes = False  # a snapshot holds velocities and the controller, so a motion goes on from it

    @abstractmethod
    def reset(self, sequence: Sequence) -> None:
        """Go to the sequence's official start. Its `perturbation` holds until the next start.

        If what ran before leaves a trace, `reset_fidelity` gives each episode a new simulator.
        """

    @abstractmethod
    def step(self, action: Array, absolute: bool = False) -> Step | None:
        """Advance one control step. It draws nothing, and leaves `action` as it is.

        Args:
            action: The parts of `Conventions.actions`, end to end.
            absolute: They are target poses. It is passed only if the conventions allow that.

        Returns:
            A `Step` if there is a reward, or if the simulator can end an episode.
        """

    @abstractmethod
    def observe(self) -> dict[str, Any]:
        """A new dict of the simulator's own keys and values, which the caller may change.

        To draw a frame only if it is read, return a `LazyDict` with a `Later` value, valid until
        the next step or start. A nested mapping that holds one is a `LazyDict` too.
        """

    def succeeded(self) -> bool | None:
        """The official verdict on the current subtask, as things stand; None if there is none."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free the renderer and the scene."""

    # Abilities.

    def prepare(self, sequence: Sequence) -> bool:
        """Do a piece of the slow work that the sequence's `reset` needs, and say if more is left.

        Each call may take as long as loading a model does.
        """
        return False

    def instruction(self) -> str | None:
        """For a task whose words only the simulator knows. They replace the subtask's."""
        return None

    def posture(self) -> Mapping[str, Array]:
        """By name, the command that holds each absolute part of the action where it is now."""
        return {}

    def state(self) -> State:
        """All that tells two starts apart, goals included. By default, the numbers observed."""
        return State(np.empty(0), numbers(self.observe()))

    def snapshot(self) -> Snapshot:
        """The present state, for `restore` in this process or another.

        Without these two, the start and the actions since stand in: see `stand_in.py`.
        """
        raise NotImplementedError

    def restore(self, start: Snapshot) -> None:
        """Go to an exact start."""
        raise NotImplementedError

    def begin(self, subtask: Subtask) -> None:  # noqa: B027
        """Judge success and effect for this subtask from now on."""

    def effect(self) -> float:
        """How far the current subtask's object has moved since `begin`, in metres or radians."""
        return 0.0

    def objects(self) -> Mapping[str, Body]:
        """By name. The gate `tasks` checks that they stay while the robot holds still."""
        return {}

    def progress(self) -> Progress:
        """It is asked after every step of a rollout, and changes nothing in the simulation."""
        return Progress()

    def can(self, ability: str) -> bool:
        """Whether the adapter has a method of that name of its own."""
        return _overrides(self, Simulator, ability)


class Benchmark(ABC):
    """A set of sequences, and the simulator that runs them.

    Making one checks the settings and raises `SweepgateError` for what is wrong or missing. A login
    node makes one and asks for its sequences, so import the simulator only in `simulator`.

    Attributes:
        conventions: The cameras, the robot and its action.
        packages: The distributions whose versions the results depend on.
        success_at: Whether a success counts at the `first` step that has it, or only at the `last`.
        ends_at_success: Whether that first step is a rollout's last. A return needs them all.
        has_official_starts: Whether another number of starts than the default leaves the protocol.
        perturbs: Whether `reset` applies a sequence's `perturbation`. The gate `variants` checks.
        teacher_steps: The scripted teacher's step limit, if it needs more than the official one.
        unaveraged: The suites that the benchmark's customary average leaves out.
        groups: By suite, the column of a paper's table into which its episodes are pooled.
    """

    conventions: Conventions
    packages: tuple[str, ...] = ()
    success_at: Literal["first", "last"] = "first"
    ends_at_success = True
    has_official_starts = True
    perturbs = True
    teacher_steps = 0
    unaveraged: tuple[str, ...] = ()
    groups: Mapping[str, str] = {}
    data_habits = DataHabits()
    # These two are set as it is loaded.
    requested: BenchmarkSettings  # the campaign's, where a factory has passed other `settings` on
    plugin: Plugin | None = None

    def __init__(self, settings: BenchmarkSettings) -> None:
        self.settings = settings

    @abstractmethod
    def sequences(self) -> list[Sequence]:
        """The campaign's sequences, suite by suite. In a suite, `index` counts 0, 1, 2, ..."""

    @abstractmethod
    def step_limit(self, sequence: Sequence) -> int:
        """The official limit on the steps of one subtask."""

    @abstractmethod
    def simulator(self, view: View, fast: bool = True) -> Simulator:
        """Start a simulator that draws `view`. With `fast` off, it runs upstream's own code."""

    # Abilities.

    def identity(self) -> Mapping[str, str]:
        """The versions and content digests that results depend on. No paths."""
        return {package: version(package) for package in self.packages}

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        """Replay by upstream's recipe on the stock environment, using no code of `Simulator`."""
        raise NotImplementedError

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

    def unperturbed(self, sequence: Sequence) -> Unperturbed | None:
        """For a benchmark that perturbs another's tasks. The gate `perturbations` compares them."""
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
        space, dim = self.conventions.actions, self.conventions.actions.dim
        if chunk.actions.ndim != 2 or chunk.actions.shape[1] != dim or not len(chunk.actions):
            raise ValueError(
                f"the actions have shape {chunk.actions.shape}; expected ({dim},) or "
                f"(steps, {dim}), for {space}"
            )
        if chunk.absolute and not space.absolute:
            raise ValueError("the actions are target poses; this benchmark takes displacements")
        if not np.isfinite(chunk.actions).all():
            raise ValueError("the actions hold NaN or infinity")
        for column in space.whole_numbers:
            values, (low, high) = chunk.actions[:, column], (b[column] for b in space.bounds)
            if (wrong := values[(values % 1 != 0) | (values < low) | (values > high)]).size:
                raise ValueError(
                    f"an action holds {wrong[0]:g}, where the simulator takes a whole number from "
                    f"{low:g} to {high:g}"
                )

    def official_results(self, rollouts: pa.Table) -> Mapping[str, str]:
        """Files in the benchmark's own format, as name: text, from the nominal rollouts.

        In an environment of its own, `rollouts` has the method `to_pylist` alone.
        """
        return {}

    # What sweepgate asks about an adapter. None needs to override these.

    def can(self, ability: str) -> bool:
        """Whether the adapter has a method of that name of its own."""
        return _overrides(self, Benchmark, ability)

    def official_sequences(self) -> list[Sequence]:
        """All of them, however many the campaign asks for."""
        from sweepgate.benchmarks import load_benchmark

        if self.requested.sequences is None:
            return self.sequences()
        return load_benchmark(self.requested.model_copy(update={"sequences": None})).sequences()

    def teacher_digest(self) -> str | None:
        """Of the scripted teacher's source; None if there is no such teacher."""
        if (teacher := self.teacher()) is None:
            return None
        file = getattr(sys.modules.get(type(teacher).__module__), "__file__", None)
        files = [Path(file)] if file else []
        # What a plug-in's teacher uses is on the plug-in's record. Ours is on none.
        if file and file.startswith(SWEEPGATE):
            files = sorted(files[0].parent.glob("*.py"))
        return digest_of(type(teacher).__qualname__, list(map(digest_file, files)))


def _overrides(adapter: object, base: type, method: str) -> bool:
    return getattr(getattr(adapter, method), "__func__", None) is not getattr(base, method)

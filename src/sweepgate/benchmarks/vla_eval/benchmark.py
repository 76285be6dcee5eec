"""One of vla-eval's benchmarks as a `Benchmark`. A start is a task and an `episode_idx`."""

from __future__ import annotations

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.errors import SweepgateError, describe, nearest
from sweepgate.base.gpus import visible_gpus
from sweepgate.base.limits import MAX_SEQUENCES
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.base.sources import import_object
from sweepgate.benchmarks.base import Benchmark, Plugin, Sequence, Simulator, Subtask
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.settings import option, read_count, read_options, read_suites, refuse_root
from sweepgate.benchmarks.vla_eval.simulator import FRAMES, VlaEvalSimulator
from sweepgate.benchmarks.vla_eval.specs import parts_of
from sweepgate.contracts.native import Actions, Camera, Conventions, View

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

STEP_LIMIT = 300  # vla-eval's, of a benchmark that states none
NO_LIMIT = 10_000  # of one that ends its episodes itself
SUITE_PARAMETERS = ("suite", "task_name")
ENVIRONMENT = "env_name"  # with it, SimplerEnv takes `task_name` for a mere label
NOTES = Notes()  # one for the process, since Python imports a simulator only once


def _is_sizes(value: Any) -> bool:
    return isinstance(value, dict) and all(np.shape(size) == (2,) for size in value.values())


@dataclass(frozen=True)
class Options:
    benchmark: str = option("simpler", lambda v: isinstance(v, str), "a name, or module:Class")
    params: dict[str, Any] | None = option(None, lambda v: isinstance(v, dict), "a mapping")
    render: str = option("auto", ("auto", "gpu", "cpu"))
    action_size: int | None = option(None, lambda v: type(v) is int and v > 0, "a number")
    # With them, no episode has to be started as the campaign is read.
    frames: dict[str, list[int]] | None = option(None, _is_sizes, "{camera: [height, width]}")


class VlaEval(Benchmark):
    success_at = "last"  # as vla-eval, which asks once the benchmark has ended the episode
    has_official_starts = False
    perturbs = False
    notes = NOTES

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        refuse_root(settings)
        self.options, self.plugin = read_options(settings, Options), Plugin(Path.cwd(), None, NOTES)
        self.counted: dict[str, bool] = {}  # by suite, as a simulator has found
        with Calls(NOTES)():
            self._class = _find_class(self.options.benchmark)
            self._choose_renderer()
            self.suites = self._read_suites()
            made = {suite: self.make(suite) for suite in self.suites}
            self._names = {suite: _task_names(own) for suite, own in made.items()}
            self._facts = {suite: own.get_metadata() for suite, own in made.items()}
        # Some list each start as a task, so the default is vla-eval's: once.
        stated = min(each.get("max_episodes_per_task") or 0 for each in self._facts.values())
        self.count = read_count(settings, stated or 1, stated or MAX_SEQUENCES)
        sizes, states = (self.options.frames, None) if self.options.frames else self._first_sight()
        parts = [parts_of(own, self.options.action_size, states) for own in made.values()]
        if any(own != parts[0] for own in parts):
            raise SweepgateError(
                "benchmark.suites: they differ in their actions, so one policy cannot play all: "
                "give each robot a label of its own under `benchmarks`"
            )
        cameras = {
            name: Camera((FRAMES, name), (h, w), on_wrist="wrist" in name, draws="one size")
            for name, (h, w) in sizes.items()
        }
        self.conventions = Conventions(cameras, tuple(cameras), actions=Actions(*parts[0]))

    def _choose_renderer(self) -> None:
        self.render = self.options.render
        if self.render == "auto":
            on_cpu = "cpu" in self._class.render_backends and not visible_gpus()
            self.render = "cpu" if on_cpu else "gpu"
        try:
            apply = import_module("vla_eval.render").apply_render_mode
            apply(self._class, self.render, self.options.benchmark)
        except (ValueError, RuntimeError) as error:
            raise SweepgateError(f"benchmark.options.render: {error}") from error

    def _read_suites(self) -> list[str]:
        """They go to the parameter that chooses a suite or a task, if the benchmark has one."""
        taken = {
            name: parameter.default
            for each in reversed(self._class.__mro__)
            for name, parameter in inspect.signature(each.__init__).parameters.items()
        }
        params = self.options.params or {}
        for name in params.keys() - taken.keys():
            raise SweepgateError(
                f"benchmark.options.params: '{name}' is unknown; {nearest(name, taken)}"
            )
        self._key = next((name for name in SUITE_PARAMETERS if name in taken), None)
        if self._key is None:
            only = [self.options.benchmark.rpartition(":")[2]]
            return read_suites(self.settings, only, only)
        suites = self.settings.suites or [params.get(self._key, taken[self._key])]
        if others := [suite for suite in suites if suite != params.get(self._key, suite)]:
            raise SweepgateError(
                f"benchmark.suites: '{others[0]}' is not the '{params[self._key]}' of "
                f"options.params.{self._key}. Name the suites in one of the two places"
            )
        if params.get(ENVIRONMENT) and suites[1:]:
            raise SweepgateError(
                f"benchmark.suites: options.params.{ENVIRONMENT} would make them all the same "
                "task. Give each a label of its own under `benchmarks`"
            )
        return suites

    def make(self, suite: str) -> Any:
        chosen = {self._key: suite} if self._key else {}
        try:
            return self._class(**{**(self.options.params or {}), **chosen})
        except Exception as error:
            raise _refusal(f"make {suite}", error, "Check benchmark.options.params") from error

    def _first_sight(self) -> tuple[dict[str, Any], Any]:
        """The frames' sizes and the robot's state, which no spec gives."""
        with closing(VlaEvalSimulator(self, View())) as simulator:
            try:
                simulator.start((self.suites[0], 0), 0)
            except Exception as error:
                cure = "If only the cluster's nodes can, give benchmark.options.frames"
                raise _refusal(f"start {self.suites[0]} here", error, cure) from error
            sizes = {name: frame.shape[:2] for name, frame in simulator.frames().items()}
            return sizes, simulator.observe().get("states")

    def sequences(self) -> list[Sequence]:
        """The instruction comes with the observation."""
        return [
            Sequence(suite, episode * len(names) + number, (subtask,), condition)
            for suite, names in self._names.items()
            for episode in range(self.count)
            for number, name in enumerate(names)
            for subtask in [Subtask(name, name.replace("_", " "))]
            for condition in [{"task": number, "episode": episode}]
        ]

    def step_limit(self, sequence: Sequence) -> int:
        return self._facts[sequence.suite].get("max_steps", STEP_LIMIT) or NO_LIMIT

    def identity(self) -> Mapping[str, str]:
        return {"vla-eval": version("vla-eval")}

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return VlaEvalSimulator(self, view)

    def departures(self) -> list[str]:
        names = ", ".join(sorted(self.options.params or ()))
        return [f"vla-eval's {self.options.benchmark}" + f" with {names} set" * bool(names)]


def _task_names(own: Any) -> list[str]:
    try:
        return [str(task.get("name", number)) for number, task in enumerate(own.get_tasks())]
    except Exception as error:
        raise _refusal("list the tasks", error, "Check the suites and the params") from error


def _refusal(what: str, error: Exception, cure: str) -> SweepgateError:
    if isinstance(error, ImportError):
        cure = "Name this benchmark's environment in benchmark.python or benchmark.container"
    return SweepgateError(f"benchmark: vla-eval cannot {what}: {describe(error)}. {cure}")


def _find_class(name: str) -> Any:
    try:
        package = import_module("vla_eval.benchmarks")
    except ModuleNotFoundError as error:
        raise SweepgateError(
            f"benchmark: {sys.executable} has no '{error.name}'. Name in benchmark.python or "
            "benchmark.container an environment with vla-eval and the simulator"
        ) from error
    if ":" in name:
        return import_object(name, "benchmark.options.benchmark")
    known = [module.name for module in pkgutil.iter_modules(package.__path__) if module.ispkg]
    if name not in known:
        raise SweepgateError(
            f"benchmark.options.benchmark: vla-eval has no '{name}'; {nearest(name, known)}"
        )
    module = import_module(f"vla_eval.benchmarks.{name}.benchmark")
    base = import_module("vla_eval.benchmarks.base").Benchmark
    classes = [each for _, each in inspect.getmembers(module, inspect.isclass)]
    return next(c for c in classes if issubclass(c, base) and c.__module__ == module.__name__)

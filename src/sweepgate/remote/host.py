"""The adapter's side of the connection. It runs on Python 3.8 and later, with numpy 1 or 2."""

from __future__ import annotations

import json
import os
import platform
import socket
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import reduce
from operator import getitem
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import Later, without_pending
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Benchmark, Demonstration, Simulator
from sweepgate.benchmarks.stand_in import advance
from sweepgate.contracts.native import Array, View
from sweepgate.policies.host import receive, seed_globals, send
from sweepgate.remote.messages import from_plain, to_plain

ATTRIBUTES = (
    "success_at",
    "ends_at_success",
    "has_official_starts",
    "perturbs",
    "teacher_steps",
    "unaveraged",
    "groups",
    "data_habits",
)


class Settings(SimpleNamespace):
    """The campaign's `benchmark`, already validated, where there may be no pydantic."""

    def model_copy(self, update: Mapping[str, Any] | None = None) -> Settings:
        return Settings(**{**vars(self), **(update or {})})


class Host:
    """What the other end may ask for."""

    benchmark: Benchmark
    simulator: Simulator

    def __init__(self) -> None:
        self._teachers: list[Any] = []
        self._readers: list[Iterator[Demonstration]] = []
        self._sent = 0  # of the plug-in's notes

    def load(self, settings: dict[str, Any]) -> dict[str, Any]:
        self.benchmark = benchmark = load_benchmark(Settings(**settings))  # type: ignore[arg-type]
        conventions, plugin = benchmark.conventions, benchmark.plugin
        plain = {f.name: getattr(conventions, f.name) for f in fields(conventions)}
        return {
            "conventions": {**plain, "robot": list(conventions.arms), "actions": None},
            "parts": conventions.actions.parts,
            "absolute": conventions.actions.absolute,
            "attributes": {name: getattr(benchmark, name) for name in ATTRIBUTES},
            "abilities": _abilities(benchmark, Benchmark),
            "plugin": plugin and (plugin.root, plugin.digest),
            "runtime": {"python": platform.python_version(), "numpy": np.__version__},
        }

    def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.benchmark, method)(*arguments)

    def sequences(self) -> list[Any]:
        return [(each, self.benchmark.step_limit(each)) for each in self.benchmark.sequences()]

    def read_arm(self, arm: str, observation: Mapping[str, Any]) -> Any:
        return self.benchmark.conventions.arms[arm](observation)

    def official_results(self, rows: list[dict[str, Any]]) -> Mapping[str, str]:
        return self.benchmark.official_results(SimpleNamespace(to_pylist=lambda: rows))

    def new_teacher(self) -> int | None:
        self._teachers.append(self.benchmark.teacher())
        return None if self._teachers[-1] is None else len(self._teachers) - 1

    def reset_teacher(self, number: int, seed: int) -> None:
        seed_globals(seed)
        getattr(self._teachers[number], "reset", lambda _: None)(seed)

    def ask_teacher(self, number: int, observation: Mapping[str, Any]) -> Any:
        return self._teachers[number].act(observation)

    def new_reader(self, path: Path) -> int:
        self._readers.append(iter(self.benchmark.demonstrations(path)))
        return len(self._readers) - 1

    def next_demonstration(self, number: int) -> Demonstration | None:
        return next(self._readers[number], None)

    def open(self, view: View, fast: bool) -> tuple[str | None, bool, list[str]]:
        self.simulator = simulator = self.benchmark.simulator(view, fast)
        return simulator.renderer, simulator.resumes, _abilities(simulator, Simulator)

    def tell(self, method: str, *arguments: Any) -> bool:
        """Of the answers, only that of `prepare` counts."""
        return getattr(self.simulator, method)(*arguments) is True

    def query(self, method: str) -> Any:
        return getattr(self.simulator, method)()

    def step(self, action: Array, absolute: bool) -> tuple[Any, ...]:
        """With all that a rollout asks after each step, since every crossing costs time."""
        simulator = self.simulator
        step = advance(simulator, action, absolute)
        state, verdict = simulator.state(), simulator.succeeded()
        progress = simulator.progress() if simulator.can("progress") else None
        return step, state, verdict if verdict is None else bool(verdict), progress

    def observe(self) -> tuple[dict[str, Any], list[tuple[str, ...]]]:
        """All but the frames, and where those go."""
        self._seen = self.simulator.observe()
        return without_pending(self._seen), list(_undrawn(self._seen))

    def draw(self, path: tuple[str, ...]) -> Any:
        return reduce(getitem, path, self._seen)

    def news(self) -> str:
        """What the plug-in has used since the last time."""
        plugin = getattr(getattr(self, "benchmark", None), "plugin", None)
        if plugin is None:
            return ""
        plugin.notes.pull()
        events, self._sent = plugin.notes.events[self._sent :], len(plugin.notes.events)
        if "APPTAINER_CONTAINER" in os.environ:  # the image has a digest of its own
            events = [event for event in events if not _of_image(*event[:2])]
        return json.dumps(events) if events else ""


def _abilities(adapter: Benchmark | Simulator, base: type) -> list[str]:
    methods = [name for name, each in vars(base).items() if callable(each) and name[0] != "_"]
    return [name for name in methods if adapter.can(name)]


def _undrawn(values: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, value in dict.items(values) if isinstance(values, dict) else ():
        if isinstance(value, Later):
            yield (*path, key)
        yield from _undrawn(value, (*path, key))


def _of_image(kind: str, name: str) -> bool:
    if kind in ("package", "importable") or not name.startswith("/"):
        return kind in ("package", "importable")
    mounts = (path for path in (Path(name), *Path(name).parents) if path.is_mount())
    return next(mounts) == Path("/") or name.startswith(("/usr/", "/opt/", "/.singularity.d/"))


def serve() -> None:
    """Answer requests on the socket that came as standard input."""
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a simulator that prompts finds no input
    host = Host()
    while True:
        try:
            request, arguments = receive(channel)
        except (EOFError, ConnectionError):
            return
        try:
            answer = to_plain(getattr(host, request)(*from_plain(arguments)))
            send(channel, (None, answer, host.news()))
        except Exception as error:
            if not isinstance(error, SweepgateError):
                traceback.print_exc()
            kind = SweepgateError if isinstance(error, SweepgateError) else type(error)
            send(channel, (kind.__name__, str(error), host.news()))

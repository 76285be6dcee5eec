"""The `Benchmark` and `Simulator` that stand for those of another interpreter."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import pyarrow as pa

from sweepgate.base.lazy import Later, LazyDict, as_lazy, without_pending
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import (
    Benchmark,
    Body,
    Demonstration,
    Plugin,
    Progress,
    Quirk,
    Replay,
    Sequence,
    Simulator,
    Snapshot,
    State,
    Step,
    Subtask,
    Unperturbed,
)
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import (
    Actions,
    Array,
    Chunk,
    Conventions,
    Observation,
    RobotState,
    View,
)
from sweepgate.remote.connection import Connection


def open_benchmark(
    settings: BenchmarkSettings, log: Path | None = None, data: Iterable[str] = ()
) -> Benchmark:
    """The adapter, wherever the campaign puts it. A process of its own writes to `log`, and
    ends with this one. `data` are the paths of demonstrations that it may be asked to read."""
    if settings.python is None and settings.container is None:
        return load_benchmark(settings)
    if log is None:  # an error quotes its end
        folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        log = Path(folder, "benchmark.log")
    return RemoteBenchmark(settings, Connection(settings, log, data))


class RemoteBenchmark(Benchmark):
    def __init__(self, settings: BenchmarkSettings, connection: Connection) -> None:
        super().__init__(settings)
        self.requested, self._connection, self._ask = settings, connection, connection.ask
        self._facts = facts = connection.facts
        vars(self).update(facts["attributes"])
        arms = {arm: partial(self._read_arm, arm) for arm in facts["conventions"]["robot"]}
        actions = Actions(*facts["parts"], absolute=facts["absolute"])
        self.conventions = Conventions(**facts["conventions"] | {"robot": arms, "actions": actions})
        self.plugin = facts["plugin"] and Plugin(*facts["plugin"], notes=connection.notes)  # type: ignore[misc]

    def can(self, ability: str) -> bool:
        return ability in self._facts["abilities"]

    def _read_arm(self, arm: str, observation: Observation) -> RobotState:
        return self._ask("read_arm", arm, without_pending(observation))

    @cached_property
    def _listed(self) -> dict[tuple[str, int], tuple[Sequence, int]]:
        return {(each.suite, each.index): (each, limit) for each, limit in self._ask("sequences")}

    def sequences(self) -> list[Sequence]:
        return [sequence for sequence, _ in self._listed.values()]

    def official_sequences(self) -> list[Sequence]:
        return self._ask("ask", "official_sequences")

    def step_limit(self, sequence: Sequence) -> int:
        listed, limit = self._listed.get((sequence.suite, sequence.index), (None, 0))
        return limit if listed == sequence else self._ask("ask", "step_limit", sequence)

    def identity(self) -> Mapping[str, str]:
        return self._ask("ask", "identity") | self._facts["runtime"]

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return RemoteSimulator(self._connection, view, fast)

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        return self._ask("ask", "replay_bare", demonstration)

    def official_start(self, demonstration: Demonstration) -> Sequence | None:
        return self._ask("ask", "official_start", demonstration)

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        return self._ask("ask", "change_instruction", sequence)

    def unperturbed(self, sequence: Sequence) -> Unperturbed | None:
        return self._ask("ask", "unperturbed", sequence) if self.can("unperturbed") else None

    def teacher(self) -> Any | None:
        return None if self._ask("new_teacher") is None else _Teacher(self._connection)

    def teacher_digest(self) -> str | None:
        return self._ask("ask", "teacher_digest")

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        return iter(partial(self._ask, "next_demonstration", self._ask("new_reader", path)), None)

    def data_digest(self, path: Path) -> str:
        return self._ask("ask", "data_digest", path)

    def departures(self) -> list[str]:
        return self._ask("ask", "departures")

    def quirks(self) -> list[Quirk]:
        return self._ask("ask", "quirks")

    def drawing_quirks(self) -> list[Quirk]:
        return self._ask("ask", "drawing_quirks")

    def chunk(self, output: Any) -> Chunk:
        return self._ask("ask", "chunk", output) if self.can("chunk") else super().chunk(output)

    def check(self, chunk: Chunk) -> None:
        super().check(chunk)
        if self.can("check"):
            self._ask("ask", "check", chunk)

    def official_results(self, rollouts: pa.Table) -> Mapping[str, str]:
        return self._ask("official_results", rollouts.to_pylist())


class _Teacher:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._host, self._number = connection, 0, 0

    def reset(self, seed: int) -> None:
        self._connection.ask("reset_teacher", self._there(), seed)

    def act(self, observation: Observation) -> Any:
        return self._connection.ask("ask_teacher", self._there(), without_pending(observation))

    def _there(self) -> int:
        self._connection.connect()
        if self._host != self._connection.hosts:
            self._host, self._number = self._connection.hosts, self._connection.ask("new_teacher")
        return self._number


class RemoteSimulator(Simulator):
    def __init__(self, connection: Connection, view: View, fast: bool) -> None:
        self._connection, self._ask, self._settings = connection, connection.ask, (view, fast)
        self._known: dict[str, Any] = {}  # what came with the last step
        self._open()

    def _open(self) -> None:
        self.renderer, self.resumes, self._abilities = self._ask("open", *self._settings)
        self._host = self._connection.hosts

    def can(self, ability: str) -> bool:
        return ability in self._abilities

    def _tell(self, method: str, argument: Any) -> Any:
        self._connection.connect()
        if self._host != self._connection.hosts:  # the last one has crashed
            self._open()
        self._known = {}
        return self._ask("tell", method, argument)

    def _query(self, method: str) -> Any:
        return self._known[method] if method in self._known else self._ask("query", method)

    def reset(self, sequence: Sequence) -> None:
        self._tell("reset", sequence)

    def restore(self, start: Snapshot) -> None:
        self._tell("restore", start)

    def begin(self, subtask: Subtask) -> None:
        self._tell("begin", subtask)

    def step(self, action: Array, absolute: bool = False) -> Step | None:
        self._known = {}
        step, state, verdict, progress = self._ask("step", action, absolute)
        self._known = {"state": state, "succeeded": verdict, "progress": progress or Progress()}
        return step

    def observe(self) -> LazyDict:
        values, undrawn = self._ask("observe")
        observation = as_lazy(values)
        for path in undrawn:
            level = reduce(getitem, path[:-1], observation)
            level[path[-1]] = Later(partial(self._ask, "draw", path))
        return observation

    def succeeded(self) -> bool | None:
        return self._query("succeeded")

    def state(self) -> State:
        return self._query("state")

    def progress(self) -> Progress:
        return self._query("progress")

    def prepare(self, sequence: Sequence) -> bool:
        return self.can("prepare") and self._tell("prepare", sequence)

    def instruction(self) -> str | None:
        return self._query("instruction") if self.can("instruction") else None

    def posture(self) -> Mapping[str, Array]:
        return self._query("posture") if self.can("posture") else {}

    def effect(self) -> float:
        return self._query("effect") if self.can("effect") else 0.0

    def objects(self) -> Mapping[str, Body]:
        return self._query("objects") if self.can("objects") else {}

    def snapshot(self) -> Snapshot:
        return self._query("snapshot")

    def close(self) -> None:
        if self._connection.is_open and self._host == self._connection.hosts:
            self._ask("tell", "close")

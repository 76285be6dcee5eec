"""A job's model, held to what the run was planned with at each load and after each call."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sweepgate.base.environment import expand, map_text
from sweepgate.base.errors import Changed, SweepgateError
from sweepgate.base.files import path_of
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.contracts.native import Observation
from sweepgate.contracts.resolve import resolve
from sweepgate.policies.base import Policy
from sweepgate.policies.host import LOAD_SEED
from sweepgate.policies.hosting import open_policy, policy_digest, running_server
from sweepgate.rollout.probe import PolicyProbe
from sweepgate.run.answers import Answers
from sweepgate.run.input_check import InputCheck, named_files, program_file
from sweepgate.run.keys import simulator_parts
from sweepgate.run.run import Run
from sweepgate.run.weights import WeightsWatch

LOADS = 3  # of weights that something touches during each
MAX_INDEX_BYTES = 50_000_000


class BenchmarkGuard:
    def __init__(self, run: Run) -> None:
        """Raises `SweepgateError` if this machine has another simulator."""
        benchmark = run.adapter
        found = simulator_parts(run.campaign.benchmark, benchmark)
        if found["the simulator"] != run.keys.simulator["the simulator"]:
            raise SweepgateError(
                f"the simulator here ({dict(benchmark.identity())}) is not the one that the run "
                "was planned with; install the same versions on every node"
            )
        if found != run.keys.simulator:
            raise Changed("the benchmark's source changed")
        self._input_check = None
        if plugin := benchmark.plugin:
            present = run.input_sources.of_plugin(plugin, run.campaign.benchmark)
            self._input_check = InputCheck(plugin.notes, run.plugin_history, present)
            self._input_check.check_records()

    def check(self) -> None:
        if self._input_check:
            self._input_check.check_news()


class ModelGuard:
    """One in a process for each checkpoint, since Python imports a module only once."""

    def __init__(self, run: Run, name: str, log: Path) -> None:
        self._run, self._name, self._log = run, name, log
        self._checkpoint, self._keys = run.campaign.checkpoints[name], run.keys.checkpoints[name]
        self._notes = _WatchedNotes()
        self._input_check: InputCheck | None = None
        self._weights = None
        if self._checkpoint.weights and self._keys.weights:
            path = path_of(self._checkpoint.weights, "weights")
            self._weights = WeightsWatch(path, self._keys.weights, run.results)

    @contextmanager
    def open(self, seed: int = LOAD_SEED, ask: bool = True) -> Iterator[Policy]:
        """Load it. With `ask`, it must answer the stored observations as it did."""
        for _ in range(LOADS):
            with ExitStack() as stack:
                policy = self._load(stack, seed)
                if self._weights is None or self._weights.steady:
                    guarded = _Guarded(policy, self._check)
                    if ask:
                        self._ask(guarded)
                    yield guarded
                    stack.close()
                    with suppress(Changed):  # it may have written a file as it closed
                        self._check()
                    assert self._input_check is not None
                    self._input_check.note_rewritten()
                    return
                del policy  # or it would be alive during the next load
        raise Changed("something writes to its weights during every load")

    def _load(self, stack: ExitStack, seed: int) -> Policy:
        run, checkpoint, notes = self._run, self._checkpoint, self._notes
        self._check_loader()
        if self._input_check is None:
            present = run.input_sources.of_checkpoint(checkpoint)
            self._input_check = InputCheck(notes, run.history(self._name), present)
        for text in self._texts():
            notes.add("named", text)
        first = not run.answers_path(self._name).exists()
        with self._weights.loading(notes.written, first) if self._weights else ExitStack():
            try:
                opened = open_policy(checkpoint, run.adapter, self._log, seed, notes)
                policy = stack.enter_context(opened)
            finally:
                notes.pull()
        self._check_loader()
        notes.reads.clear()
        self._input_check.check_records(unrecorded=bool(checkpoint.serve) and not notes.reported)
        return policy

    def _check_loader(self) -> None:
        try:
            same = policy_digest(self._checkpoint, self._run.adapter, "") == self._keys.policy
        except SweepgateError as error:
            raise Changed(f"its policy cannot be found ({error})", of_node=True) from error
        if not same:
            raise Changed(f"{self._checkpoint.policy} changed")

    def _texts(self) -> list[str]:
        """All that may name a file, which compiled code can read unseen."""
        checkpoint = self._checkpoint
        command = expand(checkpoint.serve or [], credentials=False)
        texts = [program_file(word) for word in (checkpoint.python, *command[:1]) if word] + command
        map_text(expand(checkpoint.options, credentials=False), texts.append)
        index = path_of(checkpoint.weights or "", "weights")
        with suppress(OSError, ValueError):
            if index.suffix == ".json" and index.stat().st_size < MAX_INDEX_BYTES:
                parts: set[str] = set()
                map_text(json.loads(index.read_bytes()), parts.add)
                texts += [file for part in parts for file in named_files(part, str(index.parent))]
        return texts

    def _check(self) -> None:
        assert self._input_check is not None
        self._notes.pull()
        if self._weights:
            self._weights.note_later_writes(self._notes.written)
        while self._weights and self._notes.reads:
            self._weights.check_read(*self._notes.reads.pop())
        if self._weights:
            self._weights.check()
        self._input_check.check_news()

    def _ask(self, policy: Policy) -> None:
        if answers := Answers.load(self._run.answers_path(self._name)):
            benchmark, checkpoint = self._run.adapter, self._checkpoint
            resolution = resolve(
                checkpoint.contract, benchmark.conventions, benchmark.settings.cameras
            )
            running = running_server(checkpoint) is not None
            if objection := answers.objection(PolicyProbe(policy, resolution, benchmark), running):
                raise Changed(objection, of_node=not running, unexplained=True)


class _WatchedNotes(Notes):
    def __init__(self) -> None:
        super().__init__()
        self.written: set[str] = set()
        self.reads: list[tuple[str, list[int] | None]] = []  # since they were last looked at
        self.reported = False  # a server's Python has started the recorder

    def keep(self, event: list[Any], text: str) -> None:
        super().keep(event, text)
        kind, name, detail = event
        self.reported |= kind == "process"
        if kind == "written":
            self.written.add(name)
        elif kind == "file":
            self.reads.append((name, detail))


class _Guarded:
    """No answer, and no error, gets out of a model that has changed."""

    def __init__(self, policy: Any, check: Callable[[], None]) -> None:
        self._policy, self._check = policy, check
        if hasattr(policy, "act_batch"):
            self.act_batch = partial(self._call, policy.act_batch)

    def reset(self, seed: int) -> None:
        self._call(self._policy.reset, seed)

    def act(self, observation: Observation) -> Any:
        return self._call(self._policy.act, observation)

    def _call(self, method: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return method(argument)
        finally:
            self._check()

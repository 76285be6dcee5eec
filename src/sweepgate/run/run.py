"""A run, and where its files are."""

import os
from functools import cached_property
from pathlib import Path

from pydantic import PrivateAttr, ValidationError

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import Changed, SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.model import Strict
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Campaign, SweepSettings
from sweepgate.campaign.weights import with_weights
from sweepgate.policies.loaders.base import Facts
from sweepgate.rollout.fingerprint import node_name
from sweepgate.run.answers import answers_path
from sweepgate.run.checkpoint_list import CheckpointList, Entry, entry_of
from sweepgate.run.description import Described, Description, open_adapter
from sweepgate.run.histories import INPUTS, PLUGIN, History
from sweepgate.run.input_sources import InputSources
from sweepgate.run.keys import Keys
from sweepgate.run.places import place_of
from sweepgate.run.series import Series
from sweepgate.run.suites import limited

RUNS = ".runs"
LOCK = ".lock"  # which the head process holds
DESCRIPTION = "benchmark.json"


class Gone(Strict):
    """A checkpoint whose weights are no longer on disk, and whose episodes are."""

    entry: Entry
    changes: list[str]  # since it was scored, to what it would be scored with now


class Waiting(Strict):
    """Weights that are still being written."""

    reason: str
    asked_for: bool  # by an entry of its own, not by a glob


class Run(Strict):
    """The campaign on one benchmark, as it stood when the workflow started.

    `run.planning` makes one. Jobs read this and not the campaign file, which the user may edit
    while they wait in the queue.
    """

    id: str  # later runs sort after earlier ones
    campaign: Campaign  # with those that are gone, and without those that wait
    label: str = ""  # of the benchmark
    keys: Keys
    results: Path
    series: list[Series]
    gone: dict[str, Gone]
    facts: dict[str, Facts]  # what each checkpoint of a built-in loader says of itself
    waiting: dict[str, Waiting]
    reruns: dict[str, str]  # for a checkpoint that has stored work, why that no longer holds
    variables: dict[str, str]  # digests of the head process's environment
    analysis: str  # the digest of the installed sweepgate
    held: dict[str, str] = {}  # as the campaign names the weights of those that `--watch` holds
    watching: bool = False  # more checkpoints are expected, so no winner is final
    site: str | None = None  # a digest of where its GPU jobs go
    spare_cores: int = 1  # that a job may have, where the campaign does not say how many
    has_gpus: bool = True  # false on one machine that has none
    _description: Description | None = PrivateAttr(None)
    _adapters: dict[int, Benchmark] = PrivateAttr(default_factory=dict)  # by process
    _wide: "Run | None" = PrivateAttr(None)  # with all suites, if this one has only these:
    _suites: tuple[str, ...] = PrivateAttr(())

    @classmethod
    def load(cls, folder: Path) -> "Run":
        """From its own folder, `<results>/.runs/<id>`."""
        try:
            run = cls.model_validate_json((folder / "run.json").read_bytes())
        except ValidationError as error:
            raise SweepgateError(
                f"the run in {folder} was begun by another sweepgate; run the campaign again"
            ) from error
        return run.model_copy(update={"results": folder.parents[1]})

    def save(self, owner: str | None = None) -> None:
        """`owner` is the campaign's file."""
        checkpoint_list = CheckpointList.load(self.results)
        entries = dict(checkpoint_list.checkpoints)
        scored = {entry.keys.episodes: entry.stopped for entry in entries.values() if entry.scored}
        for name in self.on_disk:
            keys = self.keys.checkpoints[name]
            entry = entry_of(self.written, name, keys, keys.episodes in scored)
            entries[name] = entry.model_copy(
                update={"facts": self.facts.get(name), "stopped": scored.get(keys.episodes, False)}
            )
        entries |= {name: gone.entry for name, gone in self.gone.items()}
        checkpoint_list.model_copy(update={"checkpoints": entries, "owner": owner}).save(
            self.results
        )
        write_text(self.folder / DESCRIPTION, self.benchmark.description.model_dump_json())
        write_text(self.folder / "run.json", self.model_dump_json())

    def described_by(self, description: Description) -> "Run":
        self._description = description
        return self

    @cached_property
    def benchmark(self) -> Described:
        """As the head process saw it."""
        saved = self.folder / DESCRIPTION
        told = self._description or Description.model_validate_json(saved.read_bytes())
        return Described(self.campaign, told)

    @property
    def adapter(self) -> Benchmark:
        """The benchmark itself, for a process that simulates. A fork loads its own."""
        if os.getpid() not in self._adapters:
            log = self.logs / f"benchmark-{node_name()}.log"
            self._adapters[os.getpid()] = (
                limited(self._wide.adapter, self._suites)
                if self._wide
                else open_adapter(self.campaign, log)
            )
        return self._adapters[os.getpid()]

    def of(self, checkpoint: str) -> "Run":
        """As its gates and its sweep see the run: the benchmark has that checkpoint's suites."""
        wide, suites = self._wide or self, self.suites_of(checkpoint)
        if suites == self._suites or not suites:
            return self if suites else wide
        benchmark, campaign = limited(wide.benchmark, suites), wide.campaign
        if (teacher := campaign.teacher) and teacher.tasks:
            tasks = {each.task for sequence in benchmark.sequences() for each in sequence.subtasks}
            own = [task for task in teacher.tasks if task in tasks] or None
            teacher = teacher.model_copy(update={"tasks": own})
            campaign = campaign.model_copy(update={"teacher": teacher})
        run = wide.model_copy(update={"campaign": campaign})
        run._wide, run._suites, run._adapters = wide, suites, {}
        vars(run)["benchmark"] = benchmark
        return run

    def suites_of(self, checkpoint: str) -> tuple[str, ...]:
        """Empty if it is not limited."""
        return tuple(sorted(self.campaign.checkpoints[checkpoint].suites or ()))

    def starts_key(self, checkpoint: str) -> str:
        """Of the sequences that it is evaluated on."""
        if suites := self.suites_of(checkpoint):
            return digest_of(suites, self.campaign.benchmark.sequences)
        return self.keys.starts

    @property
    def place(self) -> str:
        return place_of(self.results)

    @property
    def folder(self) -> Path:
        """Scratch files of this run alone. No result is kept here."""
        return self.results / RUNS / self.id

    @property
    def sweep_here(self) -> SweepSettings:
        """With the GPUs that its jobs really get."""
        sweep = self.campaign.sweep
        return sweep if self.has_gpus else sweep.model_copy(update={"gpus": 0})

    @property
    def logs(self) -> Path:
        return self.results / "logs" / self.id

    @property
    def identity(self) -> str:
        """Equal for two runs that would write the same tables."""
        unread = {"id", "results", "reruns", "variables", "held", "campaign"}
        unread |= {"site", "spare_cores", "has_gpus"}
        parts = self.model_dump(mode="json", exclude=unread), self.written.model_dump(mode="json")
        return digest_of(*parts)

    @cached_property
    def written(self) -> Campaign:
        """With the trainer's own paths in the place of those that are held."""
        return with_weights(self.campaign, self.held)

    def series_of(self, checkpoint: str) -> Series:
        return self._series[checkpoint]

    @cached_property
    def _series(self) -> dict[str, Series]:
        return {name: series for series in self.series for name in series.checkpoints}

    @property
    def on_disk(self) -> list[str]:
        """The checkpoints that jobs can load."""
        return [name for name in self.campaign.checkpoints if name not in self.gone]

    @cached_property
    def input_sources(self) -> InputSources:
        return InputSources(self.id, self.results, self.variables, self.campaign.software)

    def history(self, checkpoint: str) -> History:
        keys = self.keys.checkpoints[checkpoint]
        return History(self.results / INPUTS / keys.filed_as / keys.history)

    @property
    def plugin_history(self) -> History:
        return History(self.results / INPUTS / PLUGIN / self.keys.benchmark)

    def answers_path(self, checkpoint: str) -> Path:
        return answers_path(
            self.history(checkpoint).folder, self.keys.checkpoints[checkpoint].episodes
        )

    def stop(self, checkpoint: str, change: Changed) -> None:
        """Its other jobs end at once, and it gets no score from this run."""
        if change.unexplained:
            self.history(checkpoint).retire(change.cause)
        write_text(self.folder / "stopped" / checkpoint, change.cause)

    def mark(self, what: str, checkpoint: str, on: bool = True) -> None:
        """A note between this run's processes."""
        path = self.folder / what / checkpoint
        write_text(path, "") if on else path.unlink(missing_ok=True)

    def is_marked(self, what: str, checkpoint: str) -> bool:
        return (self.folder / what / checkpoint).exists()

    def why_stopped(self, checkpoint: str) -> str | None:
        path = self.folder / "stopped" / checkpoint
        return path.read_text() if path.exists() else None

"""One job of the sweep. It may be killed at any moment, and may run beside a copy of itself."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

from sweepgate.base.errors import Changed, Killed, SweepgateError, describe
from sweepgate.base.files import locked
from sweepgate.base.stopwatch import LOADING
from sweepgate.benchmarks.base import Sequence
from sweepgate.benchmarks.renderers import in_software
from sweepgate.gates import series, verdicts
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.lead import Lead
from sweepgate.gates.running import GATED, raise_if_killed, run_checkpoint_gates, store_verdict
from sweepgate.rollout.fingerprint import node_name
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.run import Run
from sweepgate.sweep import breaker, store
from sweepgate.sweep.attempts import Attempts
from sweepgate.sweep.episodes import Episode, Row, Sequences, episode_of, errored, to_rows
from sweepgate.sweep.jobs import NodeFailed, NodeRefused, OtherMachine, OwnGates
from sweepgate.sweep.journal import Journal, journals
from sweepgate.sweep.order import Episodes
from sweepgate.sweep.plan import CheckpointPlan
from sweepgate.sweep.worker import Done, JobWorkers, Task

logger = logging.getLogger(__name__)

LOG_TAIL_BYTES = 1000


def run_shard(
    run: Run,
    checkpoint: str,
    shard: str,
    cores: int = 1,
    last_try: bool = True,
    started: float | None = None,
) -> list[str]:
    """Run what the job's shards lack, write their files, and return the errors that are kills.

    Unless this is the last try, a second killed process ends it, to be tried with more memory.
    `started` is the time at which the job's process did.
    """
    run = run.of(checkpoint)  # the others are of its series
    others = CheckpointPlan.load(run, checkpoint).jobs.get(shard, [])
    log = run.logs / f"shard-{checkpoint}-{shard}.log"
    kills = []
    with closing(JobWorkers(run, cores, log.with_suffix(".policy.log"), bool(others))) as workers:
        for name, own in (checkpoint, shard), *others:
            if (name, own) in others:
                with suppress(OSError):
                    log.with_name(f"shard-{name}-{own}.log").symlink_to(log.name)
            play = partial(_run_shard, run, name, own, workers, last_try, started)
            try:
                kills += play()
            except OwnGates as reason:
                logger.warning("All gates run on %s here: %s", name, reason)
                workers.close()
                _run_gates(run, name, cores, again=isinstance(reason, OtherMachine))
                kills += play()
            started = None
    return kills


def _run_gates(run: Run, checkpoint: str, cores: int, again: bool) -> None:
    """Unless another job has. `again`: they have a verdict, from another kind of machine."""
    with locked(_decision(run, checkpoint).with_suffix(".lock")):
        done = _decision(run, checkpoint).exists() if again else run.is_marked(GATED, checkpoint)
        if not done:
            findings = run_checkpoint_gates(run, checkpoint, cores, reuse=not again)
            _decision(run, checkpoint).touch()
            try:
                raise_if_killed(findings)
            except Killed:  # the next try has more memory
                _decision(run, checkpoint).unlink()
                run.mark(GATED, checkpoint, False)
                raise


def _decision(run: Run, checkpoint: str) -> Path:
    """It exists once a job of this run has confirmed the checkpoint's verdict, or replaced it."""
    return run.folder / f"machine-{checkpoint}.decided"


def _run_shard(
    run: Run,
    checkpoint: str,
    shard: str,
    workers: JobWorkers,
    last_try: bool,
    started: float | None,
) -> list[str]:
    if cause := run.why_stopped(checkpoint):
        logger.warning("Not run: %s", cause)
        return []
    if not verdicts.campaign_passed(run):
        raise SweepgateError(f"the gates have not passed for {checkpoint}")
    lead = None
    if not verdicts.checkpoint_passed(run, checkpoint):
        if run.is_marked(GATED, checkpoint):
            return []  # its gates block
        if (lead := series.lead_of(run, checkpoint)) is None:
            raise OwnGates("no checkpoint of its series has passed them")
    if (finding := breaker.tripped(run, checkpoint)) and finding.blocks:
        logger.warning("Not run: %s", finding.message)
        return []
    clearance = lead.clearance if lead else verdicts.clearance(run, checkpoint)
    attempt: dict[str, Any] = {
        "run": run.id,
        "node": node_name(),
        "job": os.environ.get("SLURM_JOB_ID"),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "pid": os.getpid(),
        "label": store.label_of(clearance),
        "started": time.time(),
    }
    journal = Journal.start(run, checkpoint, shard, attempt)
    try:
        try:
            own = _Shard(run, checkpoint, journal, clearance, workers)
            own.seconds[LOADING] += attempt["started"] - (started or attempt["started"])
            return own.complete(attempt, lead, last_try)
        except Changed as change:
            workers.close()
            if change.of_node and not last_try:
                raise NodeRefused(
                    f"the node {node_name()} is refused, since the model is not the gates' there: "
                    f"{change.cause}. Look for another version of the model's libraries"
                ) from None
            run.stop(checkpoint, change)
            journal.append({"failure": change.cause})
            return []
    except OwnGates:
        journal.path.unlink(missing_ok=True)
        raise
    except Exception as error:
        with suppress(OSError):
            journal.append({"failure": describe(error)})
        raise


class _Shard:
    def __init__(
        self, run: Run, checkpoint: str, journal: Journal, clearance: Clearance, workers: JobWorkers
    ) -> None:
        self.run, self.name, self.journal = run, checkpoint, journal
        self.clearance, self.workers = clearance, workers
        self.episodes = CheckpointPlan.load(run, checkpoint).shards[journal.shard]
        self.label = store.label_of(self.clearance)
        self.path = store.shard_path(run, checkpoint, journal.shard, self.label)
        self.log = workers.log
        self.seconds: defaultdict[str, float] = defaultdict(float)  # of all its simulators
        self.sequences = Sequences(run.benchmark)
        self.done = self._recover()
        self.attempts = Attempts(run, checkpoint)
        self.kills: list[str] = []  # that stand as errors

    def complete(self, origin: dict[str, Any], lead: Lead | None, last_try: bool) -> list[str]:
        origin = origin | {
            "renderer": self.clearance.machine.renderer,
            "isolate": self.clearance.isolate,
        }
        missing = [episode for episode in self.episodes if episode not in self.done]
        logger.info("%d of %d episodes to run on %s", len(missing), len(self.episodes), node_name())
        if (missing or lead) and not self._taken_over():
            workers = self.workers.of(self.name, self.clearance)
            origin |= self._check_node(workers, last_try)
            if lead:
                self._gate(workers, lead)
            self._play(workers, missing, last_try)
            count = self.workers.count(self.name)
            batched = count > 1 and self.clearance.batch
            origin |= {"simulators": count, "batched": batched, "seconds": self.seconds}
        if self._taken_over():
            logger.info("Another copy of this shard has finished it, or a later run has begun")
            return []
        # What is filed stands: it may be in a manifest already, and a policy need not repeat.
        filed = self._results(self._filed([self.journal.shard]))
        self.done |= filed
        if len(filed) < len(self.episodes):
            store.write_shard(self.path, (self.done[episode] for episode in self.episodes), origin)
        for journal in journals(self.run, self.name):
            if journal.shard == self.journal.shard and journal.run <= self.run.id:
                journal.path.unlink(missing_ok=True)
        return self.kills

    def _recover(self) -> dict[Episode, list[Row]]:
        """Earlier attempts' results. Journals first: a copy deletes its own only once it is filed.

        An earlier run may have packed these episodes otherwise, and filed them after our plan.
        """
        found = [
            rows
            for journal in journals(self.run, self.name)
            if (journal.shard == self.journal.shard or journal.run < self.run.id)
            and journal.attempt().get("label") == self.label
            for rows in journal.episodes()
        ]
        wanted, shards = set(self.episodes), {self.journal.shard}
        for earlier in self._runs_with_a_plan():
            if earlier < self.run.id:
                with suppress(OSError, ValueError):  # tidied away, or of another version
                    plan = CheckpointPlan.load(
                        self.run.model_copy(update={"id": earlier}), self.name
                    )
                    shards |= {name for name, own in plan.shards.items() if wanted & set(own)}
        return self._results([*found, *self._filed(sorted(shards))])

    def _filed(self, shards: Iterable[str]) -> Iterator[list[Row]]:
        named = partial(store.shard_path, self.run, self.name, label=self.label)
        paths = filter(Path.exists, map(named, shards))
        for path in paths:
            collected = store.collect([path], Episodes(self.episodes), self.name, actions=True)
            rows = collected.rollouts.to_pylist()
            yield from (list(own) for _, own in groupby(rows, lambda row: episode_of([row])))

    def _results(self, found: Iterable[list[Row]]) -> dict[Episode, list[Row]]:
        wanted = set(self.episodes)
        return {episode_of(r): r for r in found if episode_of(r) in wanted and not errored(r)}

    def _runs_with_a_plan(self) -> list[str]:
        return [
            path.parent.name for path in self.run.folder.parent.glob(f"*/plan-{self.name}.json")
        ]

    def _taken_over(self) -> bool:
        """The jobs of a killed head process live on. They leave their journals to the next run."""
        superseded = any(run > self.run.id for run in self._runs_with_a_plan())
        return superseded or not self.journal.path.exists()

    def _ask(self, workers: Workers[Task, Done], what: Clearance | Lead) -> Any:
        [(_, done)] = workers.run([Task(self.name, what)])
        return self._taken(done)

    def _taken(self, done: Done | Lost) -> Any:
        if isinstance(done, Lost):
            return done
        for part, seconds in done.seconds.items():
            self.seconds[part] += seconds
        return done.result

    def _gate(self, workers: Workers[Task, Done], lead: Lead) -> None:
        """Its own gates, on the load that then plays its episodes."""
        findings = self._ask(workers, lead)
        if isinstance(findings, Lost) and findings.changed:
            raise findings.changed
        if isinstance(findings, Lost) or not findings:
            raise OwnGates(f"it is not like {lead.name}")
        with locked(_decision(self.run, self.name).with_suffix(".lock")):
            if not self.run.is_marked(GATED, self.name):
                store_verdict(self.run, self.name, findings)
            elif self._gates_ran_again() or not verdicts.checkpoint_passed(self.run, self.name):
                raise OwnGates("another job has just run them")

    def _check_node(self, workers: Workers[Task, Done], last_try: bool) -> dict[str, Any]:
        node = self._ask(workers, self.clearance)
        if isinstance(node, Lost):
            if node.changed:
                raise node.changed
            if node.killed and not last_try:
                raise Killed(f"the job seems to lack memory: {node.cause}")
            raise NodeFailed(f"the node {node_name()} cannot run the simulator: {node.cause}")
        waived = verdicts.waiver(self.run.campaign, "fingerprint", self.name)
        refusals = [] if waived else list(node.get("difference", {}).get("refusals", ()))
        if node["renderer"] != (renderer := self.clearance.machine.renderer):
            refusals.append(f"it draws with {node['renderer']}, not {renderer}")
        if refusals and self._outdates_the_verdict(node):
            raise OtherMachine("; ".join(refusals))
        if refusals:
            raise NodeRefused(
                f"the node {node_name()} is refused, since it does not simulate or render as the "
                f"gates' node did: {'; '.join(refusals)}. Mend it or exclude it"
            )
        with locked(_decision(self.run, self.name).with_suffix(".lock")):
            if self._gates_ran_again():
                raise OtherMachine("another job has just taken them")
            _decision(self.run, self.name).touch()
        return dict(node)

    def _outdates_the_verdict(self, node: dict[str, Any]) -> bool:
        """Or else the node is faulty: it is of the gates' kind, or has lost its GPU's driver."""
        if self._gates_ran_again():
            return True
        gates = self.clearance.machine
        if gates.run == self.run.id or _decision(self.run, self.name).exists():
            return False
        if node["renderer"] == gates.renderer:
            return not node.get("like", True)
        return not (in_software(node["renderer"]) and "NVIDIA" in (gates.renderer or ""))

    def _gates_ran_again(self) -> bool:
        now = verdicts.clearance(self.run, self.name).machine
        return self.run.is_marked(GATED, self.name) and now != self.clearance.machine

    def _play(self, workers: Workers[Task, Done], missing: list[Episode], last_try: bool) -> None:
        killed: list[Episode] = []
        for episodes in missing, killed:
            wanted = takewhile(lambda _: not self._taken_over(), episodes)
            for task, done in workers.run(Task(self.name, episode) for episode in wanted):
                episode, result = task.what, self._taken(done)
                assert isinstance(episode, Episode)
                sequence = self.sequences.of(episode)
                rollouts = self._lost(sequence, result) if isinstance(result, Lost) else result
                rows = self.attempts.account(
                    episode, to_rows(self.name, episode, sequence, rollouts)
                )
                logger.info("%s: %s", episode, rows[-1]["error"] or rows[-1]["outcome"])
                if rollouts[-1].killed:
                    if killed and not last_try:
                        raise Killed(f"the job seems to lack memory: {rows[-1]['error']}")
                    if episodes is missing:
                        killed.append(episode)  # the episode is seldom the cause of a kill
                        continue
                    self.kills.append(rows[-1]["error"])
                self.done[episode] = rows
                self.journal.append(rows)

    def _lost(self, sequence: Sequence, lost: Lost) -> list[Rollout]:
        if lost.changed:
            raise lost.changed
        cause = lost.cause
        if self.log.exists():
            tail = self.log.read_bytes()[-LOG_TAIL_BYTES:].decode(errors="replace")
            cause += f"; the policy's log, {self.log}, ends: {tail}"
        first = sequence.subtasks[0]
        return [Rollout(first, "error", error=cause, killed=lost.killed, began=lost.playing)]

"""From a campaign to a run: which checkpoints there are, and which stored work still holds."""

import secrets
import socket
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from sweepgate.base import hub
from sweepgate.base.digest_cache import cached_digest
from sweepgate.base.digests import digest_of, digest_path
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, path_of
from sweepgate.base.recording.sweepgate_recorder import SWEEPGATE
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Campaign, Checkpoint
from sweepgate.campaign.readiness import unfinished_weights
from sweepgate.campaign.secrets import hide_secrets
from sweepgate.campaign.weights import resolve_weights, with_weights
from sweepgate.policies.hosting import policy_digest, running_server
from sweepgate.rollout.variants import check_diagnostics
from sweepgate.run import keys as key
from sweepgate.run.answers import answers_path
from sweepgate.run.checkpoint_list import CheckpointList, Entry
from sweepgate.run.derived import Derived
from sweepgate.run.description import Described
from sweepgate.run.held import Held
from sweepgate.run.histories import INPUTS, PLUGIN, History, in_brief
from sweepgate.run.input_sources import InputSources
from sweepgate.run.inputs import environment_digests
from sweepgate.run.keys import CheckpointKeys, Keys, Parts
from sweepgate.run.places import RESULTS, place_of
from sweepgate.run.reuse import Choice, choose, choose_all, model_objections
from sweepgate.run.run import Gone, Run, Waiting
from sweepgate.run.series import group_series
from sweepgate.run.suites import check_suites
from sweepgate.run.weights import DIGEST_CACHE, weights_digest

POLICY, PLUGIN_INPUTS = "its policy's source", "what the benchmark's plug-in uses"


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + secrets.token_hex(2)


def new_run(campaign: Campaign, root: Path = RESULTS) -> Run:
    return plan_run(campaign, campaign.benchmark.name, root / campaign.campaign, new_id(), False)


def plan_run(campaign: Campaign, label: str, results: Path, run: str, watching: bool) -> Run:
    """Also checks that every file and module that the campaign names is there.

    It writes nothing but remembered digests.
    """
    campaign, variables = hide_secrets(campaign, place_of(results)), environment_digests()
    checkpoint_list, input_sources = (
        CheckpointList.load(results),
        InputSources(run, results, variables, campaign.software),
    )
    kept = {
        n: entry
        for n, entry in checkpoint_list.checkpoints.items()
        if _has_episodes(entry, results)
    }
    usable = Held(results).usable()

    def resolve() -> Campaign:
        former = [entry.weights for entry in kept.values() if entry.weights]
        return resolve_weights(campaign, [*former, *usable], watching)

    given, resolved = campaign.checkpoints, resolve()
    if moved := _moved_with_their_folder(kept, resolved, results):
        kept |= moved
        resolved = resolve()
    held = {n: w for n, one in resolved.checkpoints.items() if (w := one.weights or "") in usable}
    resolved = with_weights(resolved, {name: str(usable[w]) for name, w in held.items()})
    derived = Derived(resolved, {e.weights: e.facts for e in kept.values() if e.facts is not None})
    benchmark = Described(derived.with_scene)
    campaign = derived.whole(benchmark)
    check_diagnostics(campaign, benchmark)
    check_suites(campaign, benchmark)
    planner = _Planner(campaign, benchmark, input_sources)

    gone = planner.gone(kept)
    present = {name: one for name, one in campaign.checkpoints.items() if name not in gone}
    unheld = {name: one for name, one in present.items() if name not in held}
    reasons = _untaken(unheld, results) if watching else {}
    reasons |= unfinished_weights(
        {n: one for n, one in unheld.items() if n not in reasons}, set(given)
    )
    derived.require(whole := [name for name in present if name not in reasons])
    checkpoints, reruns = planner.keys(whole, checkpoint_list)
    checkpoints |= {name: each.entry.keys for name, each in gone.items()}
    kept_names = {name: one for name, one in campaign.checkpoints.items() if name in checkpoints}
    campaign = campaign.model_copy(update={"checkpoints": kept_names})
    _check_servers(campaign, checkpoints)
    input_sources.digests.save()

    teacher, cache = campaign.teacher, results / DIGEST_CACHE
    trials = campaign.calibration.trials if campaign.calibration else None
    return Run(
        id=run,
        campaign=campaign,
        label=label,
        keys=Keys(
            benchmark=planner.benchmark_key,
            simulator=planner.simulator,
            starts=digest_of([(s.suite, s.index) for s in benchmark.sequences()]),
            teacher=key.teacher_key(teacher, benchmark, cache) if teacher else None,
            export=key.export_key(teacher, benchmark, cache) if teacher else None,
            trials=trials and cached_digest(locate(trials, "calibration.trials"), cache),
            checkpoints={name: checkpoints[name] for name in kept_names},
        ),
        results=results,
        series=group_series(campaign),
        gone=gone,
        facts={name: facts for name, facts in derived.facts.items() if name in kept_names},
        waiting={n: Waiting(reason=reason, asked_for=n in given) for n, reason in reasons.items()},
        held=held,
        watching=watching,
        reruns=reruns,
        variables=variables,
        analysis=installed_digest(),
    ).described_by(benchmark.description)


def _untaken(checkpoints: Mapping[str, Checkpoint], results: Path) -> dict[str, str]:
    """Under `--watch`, no job may begin on weights that the trainer could delete under it."""
    taken = Held(results).taken()
    return {
        name: f"{one.weights} is not whole yet"
        for name, one in checkpoints.items()
        if one.glob and not one.glob[1].startswith(hub.SCHEME) and one.weights not in taken
    }


def _moved_with_their_folder(
    kept: Mapping[str, Entry], campaign: Campaign, results: Path
) -> dict[str, Entry]:
    """Deleted checkpoints, as they would be named where the rest of their folder now is."""
    moves = {}
    for name, checkpoint in campaign.checkpoints.items():
        old, new = (kept[name].weights if name in kept else None), checkpoint.weights
        if not (old and new and old != new and (path := path_of(new, "")).exists()):
            continue
        if weights_digest(path, results) == kept[name].keys.weights:
            while old and old[-1:] == new[-1:]:
                old, new = old[:-1], new[:-1]
            moves[old] = new
    return {
        name: entry.model_copy(update={"weights": new + entry.weights.removeprefix(old)})
        for old, new in moves.items()
        for name, entry in kept.items()
        if entry.weights and entry.weights.startswith(old) and name not in campaign.checkpoints
    }


@cache
def installed_digest() -> str:
    """The tables are written again by any other sweepgate, whose statistics may be corrected."""
    return digest_path(Path(SWEEPGATE))[:16]


class _Planner:
    def __init__(
        self, campaign: Campaign, benchmark: Benchmark, input_sources: InputSources
    ) -> None:
        self._campaign, self._benchmark = campaign, benchmark
        self._surroundings, self._results = input_sources, input_sources.results
        self.simulator = key.simulator_parts(campaign.benchmark, benchmark)
        self._software = key.software_parts(campaign, self._results / DIGEST_CACHE)
        self.benchmark_key = digest_of(self.simulator, self._software)
        self._shared = self.simulator | key.protocol_parts(campaign.benchmark.model_dump())
        self._plugin_change = None
        if plugin := benchmark.plugin:
            present = input_sources.of_plugin(plugin, campaign.benchmark)
            stored = History.newest_first(self._results, PLUGIN, self.benchmark_key)
            choice = choose(stored, lambda history: list(history.objections(present)))
            self.benchmark_key = self._folder(choice, self.benchmark_key)
            self._shared[PLUGIN_INPUTS], self._plugin_change = self.benchmark_key, choice.reason

    def keys(
        self, names: list[str], checkpoint_list: CheckpointList
    ) -> tuple[dict[str, CheckpointKeys], dict[str, str]]:
        """And for each that has to run again, why."""
        models = {name: self._model(name) | self._weights(name) for name in names}
        digests = {name: digest_of(parts) for name, parts in models.items()}
        choices = choose_all(self._results, digests, self._objections)
        keys, reruns = {}, {}
        for name, choice in choices.items():
            history = self._folder(choice, digests[name])
            keys[name] = CheckpointKeys(
                episodes=self._episodes_key(history),
                weights=models[name].get(key.WEIGHTS),
                policy=models[name][POLICY],
                anchor=key.anchor_key(
                    self._campaign.checkpoints[name], f"checkpoints.{name}.anchor"
                ),
                filed_as=choice.history.folder.parent.name if choice.history else name,
                history=history,
                parts=models[name] | self._shared,
            )
            before = checkpoint_list.checkpoints.get(name)
            if (
                before
                and _has_episodes(before, self._results)
                and not _has_episodes(keys[name], self._results)
            ):
                reruns[name] = self._why(before.keys, keys[name].parts, choice)
        return keys, reruns

    def gone(self, kept: Mapping[str, Entry]) -> dict[str, Gone]:
        """Of the checkpoints whose weights are missing, those that have been run."""
        by_weights: dict[str | None, list[tuple[str, Entry]]] = {}
        for name, entry in kept.items():
            by_weights.setdefault(entry.weights, []).append((name, entry))
        found = {}
        for name, checkpoint in self._campaign.checkpoints.items():
            entries = by_weights.get(checkpoint.weights, [])
            if checkpoint.weights and entries and not path_of(checkpoint.weights, "").exists():
                now = self._model(name) | self._shared
                changes = [(self._since(name, e.keys, now), n != name, e) for n, e in entries]
                since, _, entry = min(changes, key=lambda each: (each[1], len(each[0])))
                found[name] = Gone(entry=entry, changes=since)
        return found

    def _since(self, name: str, then: CheckpointKeys, now: Parts) -> list[str]:
        """What has changed, but for the loss of its weights and of the files beside them."""
        if not then.history:  # stored in format 1, which tells less
            return key.changed_parts(then.parts, {part: now.get(part, "") for part in then.parts})
        present = self._surroundings.of_checkpoint(self._campaign.checkpoints[name])
        history = History(self._results / INPUTS / then.filed_as / then.history)
        return key.changed_parts(then.series, now) or history.changes_but_for_loss(present)

    def _why(self, then: CheckpointKeys, now: Parts, choice: Choice) -> str:
        if not then.history:
            return "format 1 has no record of what a model used"
        changes = key.changed_parts(then.parts, now)
        if changes == [f"{PLUGIN_INPUTS} changed"] and self._plugin_change:
            return self._plugin_change
        changes = [change for change in changes if not change.startswith(PLUGIN_INPUTS)] or changes
        return in_brief(changes) or choice.reason or "the record of what it used is missing"

    def _model(self, name: str) -> Parts:
        checkpoint = self._campaign.checkpoints[name]
        policy = policy_digest(checkpoint, self._benchmark, f"checkpoints.{name}")
        return {POLICY: policy, **key.settings_parts(checkpoint), **self._software}

    def _weights(self, name: str) -> Parts:
        if not (weights := self._campaign.checkpoints[name].weights):
            return {}
        path = locate(weights, f"checkpoints.{name}.weights")
        try:
            return {key.WEIGHTS: weights_digest(path, self._results)}
        except OSError as error:
            raise SweepgateError(f"checkpoints.{name}.weights cannot be read: {error}") from error

    def _folder(self, choice: Choice, digest: str) -> str:
        return (
            choice.history.folder.name if choice.history else f"{digest}-{self._surroundings.run}"
        )

    def _episodes_key(self, history: str) -> str:
        return digest_of(history, self._shared)

    def _objections(self, name: str, history: History) -> list[str]:
        present = self._surroundings.of_checkpoint(self._campaign.checkpoints[name])
        answers = answers_path(history.folder, self._episodes_key(history.folder.name))
        return model_objections(self._campaign, name, history, present, answers)


def _has_episodes(of: Entry | CheckpointKeys, results: Path) -> bool:
    keys = of.keys if isinstance(of, Entry) else of
    return any((results / "shards" / keys.filed_as / keys.episodes).glob("*.parquet"))


def _check_servers(campaign: Campaign, keys: Mapping[str, CheckpointKeys]) -> None:
    """A running server holds one model, whatever the campaign calls it."""
    first: dict[tuple[str, int], str] = {}
    for name, checkpoint in campaign.checkpoints.items():
        if server := running_server(checkpoint):
            other = first.setdefault((_host(server.host), server.port), name)
            if len({keys[name].weights, keys[other].weights} - {None}) > 1:
                raise SweepgateError(
                    f"checkpoints: {other} and {name} have different weights and name one running "
                    f"server, {server.address}, so both would get the score of the model that it "
                    "holds. Give each its own server, or let each job start one with `serve`"
                )


@cache
def _host(name: str) -> str:
    try:
        address = socket.gethostbyname(name)
    except OSError:
        address = name
    return "localhost" if address.startswith("127.") or address in ("::1", "0.0.0.0") else address

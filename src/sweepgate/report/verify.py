"""Checking a results folder against its own manifest, wherever it has been copied to."""

import random
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.scores import repeated_seeds, without_seeds
from sweepgate.analysis.summary import ERRORS
from sweepgate.base import tables
from sweepgate.base.manifest import Manifest
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.report.aggregate import figures_of
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.record import unpack_chunks
from sweepgate.rollout.runner import Runner
from sweepgate.sweep import store
from sweepgate.sweep.episodes import Episode, Sequences
from sweepgate.sweep.order import Episodes

RECOMPUTED_TOLERANCE = 1e-9  # another build of scipy may round an interval otherwise


def check_tables(folder: Path, manifest: Manifest) -> Iterator[str]:
    """The rollouts must be the shards', and the figures must follow from the rollouts."""
    if "rollouts.parquet" not in manifest["files"]:
        return
    path = folder / "rollouts.parquet"
    rollouts = tables.read_table(path, tables.ROLLOUTS.names)
    swept = _collect(folder, manifest, rollouts)
    from_shards = [tables.ROLLOUTS.empty_table(), *(c.rollouts for c in swept.values())]
    if not pa.concat_tables(from_shards).equals(rollouts):
        yield f"{path} does not hold the rollouts of the shards"
    for name, checkpoint in manifest["checkpoints"].items():
        found = len(swept[name].episodes) if name in swept else 0
        whole = checkpoint["scored"] and not (checkpoint.get("gone") or checkpoint.get("stopped"))
        if whole and found != checkpoint["planned"]:
            yield f"{path} has {found} of the {checkpoint['planned']} episodes planned for {name}"
    scored = [name for name, checkpoint in manifest["checkpoints"].items() if checkpoint["scored"]]
    compared = [name for name in scored if manifest["checkpoints"][name].get("compared", True)]
    diagnostics = manifest["campaign"]["diagnostics"]
    first_format = (
        manifest["format_version"] == 1
    )  # which left repeated seeds out of all but errors
    counted = without_seeds(rollouts, repeated_seeds(rollouts)) if first_format else rollouts

    def of(names: list[str]) -> pa.Table:
        return counted.filter(pc.is_in(counted["checkpoint"], pa.array(names, pa.string())))

    pairs = None if "series" in manifest else list(combinations(compared, 2))
    figures = figures_of(of, scored, compared, diagnostics, Candidates.of(manifest), pairs)
    for name, table in figures.items():
        path = folder / f"{name}.parquet"
        # The evidence is text, whose last digits another build may round otherwise.
        columns = [column for column in table.column_names if column != "evidence"]
        stored, table = tables.read_table(path, columns), table.select(columns)
        if first_format and name == "summary":
            stored, table = (each.filter(pc.field("metric") != ERRORS) for each in (stored, table))
        if not _agree(stored, table):
            yield (
                f"{path} does not follow from the rollouts. If sweepgate has been upgraded since, "
                "run the campaign again: that writes the tables anew, and plays no episode"
            )


def check_replays(
    folder: Path, manifest: Manifest, count: int, root: str | None
) -> Iterator[str | None]:
    """Play the stored actions of randomly drawn episodes: for each, a fault or None."""
    if "rollouts.parquet" not in manifest["files"]:
        return
    swept = _collect(folder, manifest, tables.read_table(folder / "rollouts.parquet"))
    sound = [
        (name, episode, stored)
        for name, collected in swept.items()
        for episode, stored in collected.episodes.items()
        if not stored.error
        and (
            not manifest["checkpoints"][name].get("gone")
            or manifest["checkpoints"][name]["compared"]
        )
    ]
    settings = BenchmarkSettings.model_validate(manifest["campaign"]["benchmark"])
    benchmark = open_benchmark(settings.model_copy(update={"root": root or settings.root}))
    sequences = Sequences(benchmark)
    then, now = manifest["benchmark"]["identity"], dict(benchmark.identity())
    hint = "" if then == now else f" (it ran on {then}, and this is {now})"
    isolate = any(node.get("isolate") for node in manifest["hardware"])
    with Runner(benchmark, isolate=isolate) as runner:
        for name, episode, stored in random.sample(sound, min(count, len(sound))):
            rows = tables.read_table(stored.path).take(list(stored.rows)).to_pylist()
            actions = Playback(unpack_chunks(row["actions"]) for row in rows)
            sequence = sequences.of(episode)
            again = runner.episode(sequence, actions, max(row["steps"] for row in rows))
            found = [(rollout.outcome, rollout.trace_digest, rollout.reward) for rollout in again]
            same = found == [(r["outcome"], r["trace_digest"], r.get("return")) for r in rows]
            yield None if same else f"{stored.path}: {name}, {episode} replays otherwise{hint}"


def _collect(folder: Path, manifest: Manifest, rollouts: pa.Table) -> dict[str, store.Collected]:
    wanted: dict[str, dict[Episode, None]] = {}
    columns = (rollouts[column].to_pylist() for column in ("checkpoint", *Episode._fields))
    for name, *key in zip(*columns, strict=True):
        wanted.setdefault(name, {})[Episode(*key)] = None
    collected = {}
    for name, episodes in wanted.items():
        entry = manifest["checkpoints"][name]
        shards = Path("shards", entry.get("filed_as", name), entry["key"])
        files = [folder / file for file in manifest["files"] if Path(file).parent == shards]
        collected[name] = store.collect(files, Episodes(episodes), name)
    return collected


def _agree(stored: pa.Table, computed: pa.Table) -> bool:
    if stored.schema.names != computed.schema.names or len(stored) != len(computed):
        return False
    return all(
        np.allclose(a.to_numpy(), b.to_numpy(), RECOMPUTED_TOLERANCE, RECOMPUTED_TOLERANCE, True)
        if pa.types.is_floating(a.type)
        else a.equals(b)
        for a, b in zip(stored.columns, computed.columns, strict=True)
    )

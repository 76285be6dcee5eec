"""Videos of the sweep's episodes."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow.compute as pc

from sweepgate.base import tables
from sweepgate.benchmarks.base import Benchmark, Subtask
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.resolve import Resolution, resolve
from sweepgate.gates import verdicts
from sweepgate.rollout.record import Rollout, unpack_chunks
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.video import PlayedEpisode, can_film, entry_of, film, publish
from sweepgate.rollout.workers import Workers
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import NOMINAL, Episode, Sequences
from sweepgate.sweep.store import Collected, Stored

logger = logging.getLogger(__name__)

MAX_VIDEOS = 6  # for the whole campaign
PER_TASK = 2  # of one checkpoint: further failures seldom show anything new
WITH_TEACHER = 2  # the first ones are shown beside the teacher's episode from their start
KIND = "failure"
PATIENCE = 120  # seconds without a step


def failure_videos(run: Run, swept: Mapping[str, Collected]) -> list[dict[str, Any]]:
    """Film a few failures, and list those that could be made.

    A child process draws them, so that a renderer that crashes or hangs costs only videos.
    """
    if not can_film(benchmark := run.benchmark):
        return []
    try:
        sequences = Sequences(benchmark)
        failures = [
            stored_episode(name, episode, swept[name].episodes[episode], sequences)
            for name, episode in choose_failures(swept)
        ]
        entries = [
            entry_of(resolution_of(run.campaign, played.checkpoint, benchmark), played, KIND)
            for played in failures
        ]
        pairs = zip(failures, entries, strict=True)
        missing = [played for played, entry in pairs if not (run.results / entry["path"]).exists()]
        taught = {played.name for played in failures[:WITH_TEACHER]}
        with closing(Workers(partial(_open, run), 1, PATIENCE)) as worker:
            for _, made in worker.run([(t, t.name in taught) for t in missing]):
                if made is not True:  # the others would most likely go the same way
                    logger.warning("No more videos are made: %s", made or "the last one failed")
                    break
        for entry in entries:
            if (run.results / (path := _teachers_path(entry))).exists():
                entry["teacher"] = path
        return [entry for entry in entries if (run.results / entry["path"]).exists()]
    except Exception:
        logger.warning("No videos of failures could be made", exc_info=True)
        return []


def choose_failures(swept: Mapping[str, Collected]) -> list[tuple[str, Episode]]:
    """Each from the checkpoint and the task shown least so far; of those, the most frequent."""
    groups: dict[tuple[str, str, str], list[Episode]] = {}
    for name, collected in swept.items():
        failed = (pc.field("outcome") == "failure") & (pc.field("variant") == NOMINAL)
        rows = collected.rollouts.select([*Episode._fields, "task", "outcome"]).filter(failed)
        starts = rows.group_by(["suite", "task", "sequence"], use_threads=False)
        for row in starts.aggregate([("seed", "min")]).to_pylist():
            episode = Episode(row["seed_min"], row["suite"], row["sequence"])
            groups.setdefault((name, row["suite"], row["task"]), []).append(episode)
    sizes = {group: len(episodes) for group, episodes in groups.items()}
    groups = {group: episodes[:PER_TASK] for group, episodes in groups.items()}
    checkpoints: Counter[str] = Counter()
    tasks: Counter[str] = Counter()
    chosen: list[tuple[str, Episode]] = []
    while len(chosen) < MAX_VIDEOS and (left := [group for group in groups if groups[group]]):
        group = min(left, key=lambda g: (checkpoints[g[0]], tasks[g[2]], -sizes[g]))
        checkpoints[group[0]] += 1
        tasks[group[2]] += 1
        chosen.append((group[0], groups[group].pop(0)))
    return sorted(chosen, key=lambda each: list(swept).index(each[0]))


def stored_episode(
    name: str, episode: Episode, stored: Stored, sequences: Sequences
) -> PlayedEpisode:
    rows = tables.read_table(stored.path).slice(stored.rows.start, len(stored.rows)).to_pylist()
    rollouts = tuple(
        Rollout(
            Subtask(row["task"], row["instruction"]),
            row["outcome"],
            row["steps"],
            tuple(unpack_chunks(row["actions"])),
            trace_digest=row["trace_digest"],
        )
        for row in rows
    )
    sequence = sequences.of(episode)
    return PlayedEpisode(name, episode.seed, sequence, rollouts, episode.variant)


def resolution_of(campaign: Campaign, name: str, benchmark: Benchmark) -> Resolution:
    contract = campaign.checkpoints[name].contract
    return resolve(contract, benchmark.conventions, campaign.benchmark.cameras)


@contextmanager
def _open(run: Run) -> Iterator[Callable[[tuple[PlayedEpisode, bool]], bool]]:
    sequences = Sequences(run.adapter)  # with their conditions
    with Runner(run.adapter, fast=run.campaign.sweep.fast) as runner:

        def make(job: tuple[PlayedEpisode, bool]) -> bool:
            played, with_teacher = job
            runner.isolate = verdicts.clearance(run, played.checkpoint).isolate
            episode = Episode(
                played.seed, played.sequence.suite, played.sequence.index, played.variant
            )
            played = replace(played, sequence=sequences.of(episode))
            resolution = resolution_of(run.campaign, played.checkpoint, run.adapter)
            entry = publish(runner, resolution, played, run.results, KIND)
            if entry and with_teacher and (solved := _teachers_episode(runner, played)):
                film(runner, resolution, solved, run.results / _teachers_path(entry))
            return entry is not None

        yield make


def _teachers_path(entry: Mapping[str, Any]) -> str:
    return str(entry["path"]).removesuffix(".mp4") + "-teacher.mp4"


def _teachers_episode(runner: Runner, failed: PlayedEpisode) -> PlayedEpisode | None:
    """The scripted teacher's episode from the same start, if there is one and it succeeds."""
    benchmark = runner.benchmark
    if (teacher := benchmark.teacher()) is None:
        return None
    sequence = replace(failed.sequence, subtasks=failed.sequence.subtasks[: len(failed.rollouts)])
    limit = max(benchmark.step_limit(sequence), benchmark.teacher_steps)
    blind = replace(resolve(None, benchmark.conventions, cameras=[]), max_steps=limit)
    rollouts = runner.evaluate(teacher, blind, sequence)
    solved = rollouts[-1].outcome == "success"
    return PlayedEpisode("teacher", failed.seed, sequence, tuple(rollouts)) if solved else None

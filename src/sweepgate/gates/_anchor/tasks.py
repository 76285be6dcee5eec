"""An anchor, with its names matched to the campaign's tasks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import locate
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import Campaign
from sweepgate.gates._anchor.files import CSV, FORMATS, Chain, Entry, read_results

SLIP = 0.85  # how like a task without results an unknown name must be, to count as a typing slip
MAX_ROWS = 10_000

TaskKey = tuple[str, str]  # suite and task


class Count(NamedTuple):
    successes: int
    episodes: int

    @property
    def rate(self) -> float:
        return self.successes / self.episodes


@dataclass(frozen=True)
class Anchor:
    format: str
    counts: dict[TaskKey, Count]
    missing: list[TaskKey]  # the campaign's tasks of which it says nothing
    unused: list[str]  # its tasks that the campaign does not run


def load_anchor(
    campaign: Campaign, name: str, benchmark: Benchmark, path: Path | None = None
) -> Anchor:
    """`path` is what the anchor's command has written, if it is no file."""
    checkpoint, key = campaign.checkpoints[name], f"checkpoints.{name}.anchor"
    path = path or locate(checkpoint.anchor_file or "", key)
    try:
        kind, results = read_results(path, checkpoint.step)
        if len(results) > MAX_ROWS:
            raise SweepgateError(f"it has over {MAX_ROWS:,} rows; give one for each task")
        sequences = benchmark.sequences()
        entries = [entry for entry in results if isinstance(entry, Entry)]
        if chains := [chain for chain in results if isinstance(chain, Chain)]:
            if isinstance(benchmark.settings.sequences, str):
                raise SweepgateError("it numbers the official chains, but the campaign has its own")
            entries += _by_task(chains, sequences)
        return match(kind, entries, sequences)
    except SweepgateError as error:
        raise SweepgateError(f"{key}: {error}") from error


def match(kind: str, entries: list[Entry], sequences: list[Sequence]) -> Anchor:
    names = _names(sequences)
    tasks = list(dict.fromkeys(task for known in names.values() for task in known))
    counts: dict[TaskKey, Count] = {}
    unused = []
    for entry in entries:
        label = f"{entry.suite} {entry.label}".strip()
        if not label and len(tasks) > 1:
            raise SweepgateError("it names no task, and the campaign has several; give a CSV file")
        found = names.get(_plain(label), []) if label else tasks
        if len(found) > 1:
            raise SweepgateError(
                f"{label!r} could be {' or '.join('/'.join(task) for task in found[:3])}; "
                "give a CSV file with the columns suite and task, and the task's full name"
            )
        if not found:
            unused.append(label)
        elif found[0] in counts:
            raise SweepgateError(f"{found[0][1]} is listed twice; give one row for each task")
        elif entry.episodes:
            counts[found[0]] = Count(entry.successes, entry.episodes)
    missing = [task for task in tasks if task not in counts]
    if not counts and not unused:
        raise SweepgateError(f"it holds no episodes of the campaign's tasks; {FORMATS}")
    if not counts:
        raise SweepgateError(
            f"none of its tasks is the campaign's, such as {unused[0][:200]!r}; "
            + nearest(unused[0][:200], {task for _, task in tasks})
        )
    if kind == CSV:
        written = {_plain(label): label for label in unused}
        for _, task in missing:
            if slips := get_close_matches(_plain(task), written, 1, SLIP):
                raise SweepgateError(
                    f"the campaign has no task {written[slips[0]]!r}; did you mean {task!r}? "
                    "If not, delete that row"
                )
    return Anchor(kind, {task: counts[task] for task in tasks if task in counts}, missing, unused)


def _plain(name: str) -> str:
    """Without case and punctuation, on which harnesses disagree."""
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()


def _names(sequences: list[Sequence]) -> dict[str, list[TaskKey]]:
    """A task goes by its name, its instruction or its number, with or without its suite."""
    suites: dict[str, dict[str, str]] = {}
    for sequence in sequences:
        for subtask in sequence.subtasks:
            suites.setdefault(sequence.suite, {}).setdefault(subtask.task, subtask.instruction)
    numbered = all(len(sequence.subtasks) == 1 for sequence in sequences)  # chains have no order
    names: dict[str, list[TaskKey]] = {}
    for suite, tasks in suites.items():
        for number, (task, instruction) in enumerate(tasks.items()):
            own = [task, instruction, *([f"{number}", f"task {number}"] if numbered else [])]
            for name in {_plain(f"{prefix} {each}") for each in own for prefix in ("", suite)}:
                names.setdefault(name, []).append((suite, task))
    return names


def _by_task(chains: list[Chain], sequences: list[Sequence]) -> Iterator[Entry]:
    """As CALVIN counts: each subtask that was solved, and the one at which the chain stopped."""
    subtasks = {s.index: s.subtasks for s in sequences if len(s.subtasks) > 1}
    outcomes: dict[str, list[bool]] = {}
    for chain in chains:
        for position, subtask in enumerate(subtasks.get(chain.index, ())[: chain.solved + 1]):
            outcomes.setdefault(subtask.task, []).append(position < chain.solved)
    for task, won in outcomes.items():
        yield Entry(task, sum(won), len(won))

"""One pass over the data: which tasks it has, and a sample of its episodes to look at closely."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from sweepgate.benchmarks.base import Demonstration, Subtask
from sweepgate.contracts.native import Actions, Array
from sweepgate.rollout.workers import heartbeat
from sweepgate.teachers.coverage import Originals, Place
from sweepgate.teachers.exports.episode import Episode, Observations

SAMPLE = 12  # a pipeline treats all its episodes alike, so a few show what it does
PLACED, NAMED, UNKNOWN = range(3)


@dataclass(frozen=True)
class Sampled:
    episode: Episode
    actions: Array
    observations: Observations
    task: str | None
    original: Demonstration | None  # the teacher's episode that it was made from
    shared: int  # the steps for which, from their starts, the two have the same actions


@dataclass
class Survey:
    episodes: int = 0
    counts: Counter[str] = field(default_factory=Counter)  # episodes of each task
    named: set[str] = field(default_factory=set)  # the tasks that a label names
    held: set[int] = field(default_factory=set)  # the teacher's episodes that were found
    unknown: int = 0  # episodes that neither a label nor their actions tie to a task
    sample: list[Sampled] = field(default_factory=list)


def survey(
    exported: Iterable[Episode],
    subtasks: Iterable[Subtask],
    teacher: Sequence[Demonstration],
    space: Actions,
) -> Survey:
    """An episode belongs to the task that a label names, else to that of the teacher's actions."""
    by_words: dict[str, set[str]] = defaultdict(set)
    for subtask in subtasks:
        for label in (subtask.task, subtask.instruction):
            by_words[_words(label)].add(subtask.task)
    originals = Originals([episode.actions for episode in teacher], space)
    found = Survey()
    candidates: dict[tuple[int, str], list[tuple[Episode, Place | None]]] = defaultdict(list)
    for episode in exported:
        heartbeat()
        places = []
        if teacher and originals.may_hold(episode.actions(slice(1))):
            places = originals.places(originals.rows_of(episode.actions(slice(None))))
        named = {task for label in episode.labels for task in by_words.get(_words(label), ())}
        tasks = named or {teacher[place.episode].subtask.task for place in places}
        found.episodes += 1
        found.counts.update(tasks)
        found.named |= named
        found.held |= {place.episode for place in places}
        found.unknown += not tasks
        place = places[0] if len(places) == 1 else None
        rank = UNKNOWN if not tasks else NAMED if place is None else PLACED
        if len(bucket := candidates[rank, min(tasks, default="")]) < SAMPLE:
            bucket.append((episode, place))
    found.sample = [
        _read(episode, task, place, teacher)
        for task, (episode, place) in islice(_best_first(candidates), SAMPLE)
    ]
    return found


def _best_first(
    candidates: dict[tuple[int, str], list[tuple[Episode, Place | None]]],
) -> Iterable[tuple[str, tuple[Episode, Place | None]]]:
    """Those whose start is known, then those whose task is; the tasks in turn.

    The rest may be of another benchmark, so they serve only if there is nothing else.
    """
    for rank in sorted({rank for rank, _ in candidates} - {UNKNOWN}) or [UNKNOWN]:
        buckets = [[(task, c) for c in own] for (r, task), own in candidates.items() if r == rank]
        yield from filter(None, chain.from_iterable(zip_longest(*buckets)))


def _read(
    episode: Episode, task: str, place: Place | None, teacher: Sequence[Demonstration]
) -> Sampled:
    heartbeat()
    original = teacher[place.episode] if place else None
    shared = sum(n == step for n, step in enumerate(place.steps)) if place else 0
    actions = episode.actions(slice(None))
    return Sampled(episode, actions, episode.observations(), task or None, original, shared)


def _words(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label.casefold()))

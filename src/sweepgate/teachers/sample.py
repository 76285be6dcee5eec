"""Which of the teacher's episodes the gates look at."""

from collections import Counter
from itertools import islice

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import locate
from sweepgate.benchmarks.base import Benchmark, Demonstration
from sweepgate.campaign.model import TeacherSettings
from sweepgate.teachers.exports import find_export

# Replay is deterministic, so a few episodes show a fault; these keep the gates under a minute.
EPISODES_IN_ALL = 24
EPISODES_PER_TASK = 4
SCAN_LIMIT = 500  # demonstrations read in search of the campaign's tasks


class Quota:
    """How many more episodes of each task are wanted."""

    def __init__(self, settings: TeacherSettings, benchmark: Benchmark) -> None:
        self.tasks = teacher_tasks(settings, benchmark)
        share = min(max(EPISODES_IN_ALL // len(self.tasks), 1), EPISODES_PER_TASK)
        self._left = Counter(dict.fromkeys(self.tasks, settings.episodes or share))
        self._fixed = bool(settings.episodes)
        self._total = self._left.total() if settings.episodes else EPISODES_IN_ALL

    @property
    def met(self) -> bool:
        return not (self._total and self._left.total())

    @property
    def unused(self) -> int:
        """Episodes that any task may take, if some have too few."""
        return 0 if self._fixed else self._total

    def wants(self, task: str) -> bool:
        return self._total > 0 and self._left[task] > 0

    def take(self, task: str) -> None:
        self._left[task] -= 1
        self._total -= 1


def teacher_tasks(settings: TeacherSettings, benchmark: Benchmark) -> list[str]:
    known = dict.fromkeys(sub.task for seq in benchmark.sequences() for sub in seq.subtasks)
    for task in settings.tasks or ():
        if task not in known:
            raise SweepgateError(
                f"teacher.tasks: '{task}' is not in this campaign; {nearest(task, known)}"
            )
    return settings.tasks or list(known)


def sample_demonstrations(source: str, benchmark: Benchmark, quota: Quota) -> list[Demonstration]:
    """The first demonstrations of each of the campaign's tasks."""
    path = locate(source, "teacher.source")
    if find_export(path, benchmark).is_stateless:
        return []
    sample, spare = [], []
    seen: Counter[str] = Counter()
    for episode in islice(benchmark.demonstrations(path), SCAN_LIMIT):
        task = episode.subtask.task
        seen[task] += 1
        if quota.wants(task):
            quota.take(task)
            sample.append(episode)
        elif task in quota.tasks and seen[task] <= EPISODES_PER_TASK:
            spare.append(episode)
        if quota.met:
            return sample
    return sample + spare[: quota.unused]  # the data lacks some tasks, so the others get more

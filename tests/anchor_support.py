"""Tasks whose outcomes are drawn from given rates, for the anchor gate's statistics."""

from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.gates._anchor.counts import before_sweep
from sweepgate.gates._anchor.tasks import Anchor, Count
from sweepgate.gates._anchor.verdict import judge
from sweepgate.rollout.record import Rollout


def anchor_of(successes, episodes=50):
    counts = {("s", f"t{n}"): Count(int(won), episodes) for n, won in enumerate(successes)}
    return Anchor("CSV", counts, [], [])


def simulate(random, rates, anchor, starts=50):
    """The gate's findings, and the tasks of the episodes that it played."""
    tasks = [Subtask(task, "") for _, task in anchor.counts]
    rate_of = dict(zip(tasks, rates, strict=True))
    sequences = [Sequence("s", n, (task,), None) for n, task in enumerate(tasks * starts)]
    played = []

    def play(sequence):
        [task] = sequence.subtasks
        played.append(task.task)
        outcome = "success" if random.random() < rate_of[task] else "failure"
        return [Rollout(task, outcome, start_digest=str(sequence.index))]

    return judge(before_sweep(sequences, anchor, play)[0], anchor), played


def blocked(findings):
    return [finding.task for finding in findings if finding.blocks]

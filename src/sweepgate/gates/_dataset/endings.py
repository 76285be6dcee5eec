"""Does a recorded episode go on until its task is done?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from sweepgate.benchmarks.base import Demonstration
from sweepgate.gates.finding import Finding
from sweepgate.rollout.replay import Trace, divergence, replay
from sweepgate.rollout.runner import Runner

# Metres or radians. A replay that ends this near to the recording shows how the recording ended.
FOLLOWS = 0.002
HOLD = 20  # steps for which the last action is repeated
HELD_EPISODES = 4


@dataclass(frozen=True)
class Ending:
    episode: str
    task: str
    unfinished: bool  # the replay follows the recording to its end, and the task is not done
    missing: int | None = None  # the repeats of the last action that then do it


def measure(
    runner: Runner, episodes: Sequence[Demonstration], replays: Sequence[Trace]
) -> list[Ending]:
    endings: list[Ending] = []
    for episode, trace in zip(episodes, replays, strict=True):
        follows = divergence(trace.states, episode.states).max() <= FOLLOWS
        unfinished, missing = bool(follows and not trace.success), None
        if unfinished and sum(ending.unfinished for ending in endings) < HELD_EPISODES:
            held = np.pad(episode.actions, ((0, HOLD), (0, 0)), "edge")
            done = replay(runner, episode.start, episode.subtask, held).completion
            missing = done and done - len(episode.actions)
        endings.append(Ending(episode.name, episode.subtask.task, unfinished, missing))
    return endings


def judge(endings: Sequence[Ending], may_be_windows: bool) -> Iterator[Finding]:
    """Windows of an export end anywhere, so for them only an end just short of success counts."""
    cut = [e for e in endings if e.unfinished and (e.missing or not may_be_windows)]
    evidence = {"endings": [asdict(ending) for ending in endings]}
    if not cut:
        return
    by_task = defaultdict(list)
    for ending in endings:
        by_task[ending.task].append(ending in cut)
    whole_task = any(len(own) > 1 and all(own) for own in by_task.values())
    message = (
        f"{len(cut)}/{len(endings)} episodes end with their task undone, though replay follows "
        "their recorded states to the last"
    )
    if missing := [ending.missing for ending in cut if ending.missing]:
        message += f", and up to {max(missing)} more steps of the last action finish {len(missing)}"
    if whole_task or (len(cut) > 1 and 2 * len(cut) > len(endings)):
        fix = "they were cut short; keep each up to the step that completes it"
        yield Finding("fail", f"{message}: {fix}", "defect", evidence=evidence)
    else:
        advice = "they failed or were cut short; remove them or restore their ends"
        yield Finding("warn", f"{message}: {advice}", "sensitivity", evidence=evidence)

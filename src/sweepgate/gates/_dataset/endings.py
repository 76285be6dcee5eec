"""Does a recorded episode go on until its task is done?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from sweepgate.benchmarks.base import Demonstration
from sweepgate.contracts.native import Array
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.rollout.replay import Trace, replay
from sweepgate.rollout.runner import Runner

# Metres or radians. A replay that stays this near to the recording shows how the recording ended.
# The arm has more room, since a restored controller holds its elbow a little differently.
SCENE_GAP, ROBOT_GAP = 0.005, 0.05
BEHIND = 0.2  # of the scene's last step: a replay that trails by more may miss a goal just reached
AT_REST = 1e-4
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
        unfinished, missing = not trace.success and _follows(trace, episode.states), None
        if unfinished and sum(ending.unfinished for ending in endings) < HELD_EPISODES:
            held = np.pad(episode.actions, ((0, HOLD), (0, 0)), "edge")
            done = replay(runner, episode.start, episode.subtask, held).completion
            missing = done and done - len(episode.actions)
        endings.append(Ending(episode.name, episode.subtask.task, unfinished, missing))
    return endings


def _follows(trace: Trace, recorded: Array) -> bool:
    gaps, scene = recorded - trace.states[: len(recorded)], np.s_[trace.robot_size :]
    last_step = (recorded[-1] - recorded[-2:][0])[scene]
    size = np.linalg.norm(last_step)
    trails = size > AT_REST and gaps[-1, scene] @ last_step > BEHIND * size**2
    near = np.abs(gaps).max() <= ROBOT_GAP and np.abs(gaps[:, scene]).max(initial=0) <= SCENE_GAP
    return bool(near and not trails)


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
        message += f", and {len(missing)} finish within {max(missing)} more of their last action"
    if whole_task or (len(cut) > 1 and 2 * len(cut) > len(endings)):
        fix = "they were cut short; keep each up to the step that completes it"
        yield fault(
            "The training episodes end before their task is done.",
            message,
            fix,
            evidence=evidence,
        )
    else:
        advice = "they failed or were cut short; remove them or restore their ends"
        yield warning(
            "Some training episodes end before their task is done.",
            message,
            advice,
            evidence=evidence,
        )

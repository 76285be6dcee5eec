"""ManiSkill's recorded trajectories: an `.h5` file, with its `.json` beside it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.benchmarks.base import Demonstration, Sequence
from sweepgate.benchmarks.maniskill.robots import state_of
from sweepgate.benchmarks.stand_in import start_at

if TYPE_CHECKING:
    from sweepgate.benchmarks.maniskill.benchmark import ManiSkill

KINDS = ("actors", "articulations")


def read_trajectories(benchmark: ManiSkill, path: Path) -> Iterator[Demonstration]:
    """Of a folder, those of the campaign's tasks and control mode. Failed episodes are left out."""
    suites = {suite.rpartition(":")[2]: suite for suite in benchmark.suites}
    readers, found = [], []
    for file in sorted(path.rglob("*.h5")) if path.is_dir() else [path]:
        task, episodes = _described(file)
        modes = {_mode(episode["control_mode"]) for episode in episodes}
        found.append(f"{task} in {', '.join(sorted(modes))}")
        if task in suites and modes == {benchmark.control_modes[suites[task]]}:
            readers.append(_episodes(benchmark, suites[task], file, episodes))
    if not readers:
        wanted = ", ".join(f"{s} in {mode}" for s, mode in benchmark.control_modes.items())
        raise SweepgateError(
            f"teacher.source: {path} holds {'; '.join(found[:4]) or 'no .h5 file'}, and the "
            f"campaign runs {wanted}. Set benchmark.options.control_mode, or convert them with "
            "`python -m mani_skill.trajectory.replay_trajectory --save-traj -c MODE`"
        )
    return filter(None, chain.from_iterable(zip_longest(*readers)))


def _described(file: Path) -> tuple[str, list[dict[str, Any]]]:
    try:
        facts = json.loads(file.with_suffix(".json").read_bytes())
        return facts["env_info"]["env_id"], facts["episodes"]
    except (OSError, ValueError, KeyError) as error:
        raise SweepgateError(
            f"teacher.source: {file} needs the .json that ManiSkill wrote beside it: "
            f"{describe(error)}"
        ) from error


def _mode(recorded: Any) -> str:
    return str(next(iter(recorded.values())) if isinstance(recorded, dict) else recorded)


def _episodes(
    benchmark: ManiSkill, suite: str, file: Path, episodes: list[dict[str, Any]]
) -> Iterator[Demonstration]:
    import h5py

    subtask, robots = benchmark.subtask_of(suite), benchmark.robot_names[suite]
    for episode in (each for each in episodes if each.get("success", True)):
        name = f"traj_{episode['episode_id']}"
        try:
            with h5py.File(file, "r") as data:
                stored, actions = data[name]["env_states"], data[name]["actions"]
                bodies = {k: {n: v[()] for n, v in stored[k].items()} for k in KINDS if k in stored}
                several = [actions[a][()] for a in benchmark.arms if a]
                actions = np.hstack(several) if several else actions[()]
            steps = [
                {
                    kind: {n: values[step] for n, values in own.items()}
                    for kind, own in bodies.items()
                }
                for step in range(len(actions) + 1)
            ]
            states = np.array([state_of(step, robots).flat for step in steps])
        except (OSError, KeyError, IndexError) as error:
            raise SweepgateError(
                f"teacher.source: {name} of {file} lacks the actions or the `env_states` of the "
                f"robot {', '.join(robots)}: {describe(error)}"
            ) from error
        first = {kind: {n: v.tolist() for n, v in own.items()} for kind, own in steps[0].items()}
        condition = {"seed": int(episode["episode_seed"]), "bodies": first}
        start = start_at(Sequence(suite, 0, (subtask,), condition))
        yield Demonstration(f"{file.stem}/{name}", suite, subtask, start, actions, states)

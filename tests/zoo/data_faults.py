"""Faults that live in a data set, each recorded on the real simulator, and their healthy twins."""

from dataclasses import replace
from functools import cache

import numpy as np
from campaigns import lift
from recordings import perform, playback, takes, teacher, write_hdf5

CAUSES = {
    "demonstration_truncated": r"cut short|export whole episodes",
    "observation_action_off_by_one": r"1 step ahead of the actions",
    "no_op_filter_loses_task": r"no episode of Lift\b.*filter",
    "control_rate_mismatch": r"states 10 Hz.*recorded at 20 Hz",
    "colour_channels_swapped": r"red and blue are exchanged",
}
IDLE = np.array([0, 0, 0, 0, 0, 0, -1.0])
HESITATION, PAUSE = 3, 12  # steps


def _campaign(source, export=None, **benchmark):
    teacher = {"source": str(source)} | ({"export": {"path": str(export)}} if export else {})
    return lift(benchmark=benchmark, teacher=teacher, checkpoints={"ours": {"policy": "scripted"}})


def _exported(folder, episodes, **settings):
    source = write_hdf5(folder / "recorded.hdf5", takes())
    return _campaign(source, write_hdf5(folder / "export.hdf5", episodes, **settings))


def demonstration_truncated(folder):
    """The only copy of the data lacks the last two steps of every episode."""
    return _campaign(write_hdf5(folder / "data.hdf5", [take.cut(np.s_[:-2]) for take in takes()]))


def demonstration_truncated_twin(folder):
    """Each episode ends with the very step that completes it."""
    return _campaign(write_hdf5(folder / "data.hdf5", takes()))


def observation_action_off_by_one(folder):
    late = [replace(t, obs={key: rows[1:] for key, rows in t.obs.items()}) for t in takes()]
    return _exported(folder, late, simulator_states=False)


def observation_action_off_by_one_twin(folder):
    return _exported(folder, takes(), simulator_states=False)


def control_rate_mismatch(folder):
    """robomimic builds its simulator from this label."""
    return _exported(folder, takes(), control_freq=10)


def control_rate_mismatch_twin(folder):
    return _exported(folder, takes())


def _filmed(folder, channels):
    episodes = [
        replace(t, obs=t.obs | {"agentview_image": t.obs["agentview_image"][..., channels]})
        for t in takes(starts=(0, 1), cameras=("agentview",))
    ]
    return _campaign(write_hdf5(folder / "data.hdf5", episodes), cameras=["agentview"])


def colour_channels_swapped(folder):
    return _filmed(folder, [2, 1, 0])


def colour_channels_swapped_twin(folder):
    return _filmed(folder, [0, 1, 2])


def _patient_operator():
    """The teacher as a person drives: a moment to start, and a still arm while fingers close."""
    act, waiting, closed = teacher(), [IDLE] * HESITATION, False

    def operate(observation):
        nonlocal closed
        action = act(observation)
        if action[-1] > 0 and not closed:
            closed = True
            waiting.extend([-IDLE] * PAUSE)
        return waiting.pop() if waiting else action

    return operate


@cache
def _two_tasks():
    lifts = perform("Lift", {start: _patient_operator() for start in range(2)})
    return {"Lift": lifts, "Door": takes("Door", (0, 1))}


def _regenerated(folder, is_idle):
    """Drop the idle steps, play what is left, and keep the episodes that still succeed."""
    for suite, recorded in _two_tasks().items():
        write_hdf5(folder / "recorded" / f"{suite}.hdf5", recorded)
        again = perform(suite, {t.index: playback(t.actions[~is_idle(t)]) for t in recorded})
        if kept := [take for take in again if take.solved]:
            write_hdf5(folder / "export" / f"{suite}.hdf5", kept)
    return _campaign(folder / "recorded", folder / "export", suites=list(_two_tasks()))


def _commands_nothing(take):
    same_grip = np.diff(take.actions[:, -1], prepend=IDLE[-1]) == 0
    return same_grip & ~take.actions[:, :-1].any(axis=1)


def no_op_filter_loses_task(folder):
    return _regenerated(folder, _commands_nothing)


def no_op_filter_loses_task_twin(folder):
    """This filter spares the wait for the fingers."""
    return _regenerated(folder, lambda take: _commands_nothing(take) & (take.actions[:, -1] < 0))

"""The HDF5 layout that robosuite, robomimic and LIBERO share: `data/demo_N/{states,actions}`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import h5py
import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.limits import MAX_STEPS
from sweepgate.benchmarks._mujoco import releases
from sweepgate.benchmarks._mujoco.conventions import ACTIONS, CONTROL_HZ
from sweepgate.benchmarks.base import Snapshot
from sweepgate.contracts.native import Array

T = TypeVar("T")
SUFFIXES = (".hdf5", ".h5")
_REACH = [ACTIONS.position_scale] * 3 + [ACTIONS.rotation_scale] * 3
# What gives an action its meaning, as in robosuite's osc_pose.json.
CONTROLLER: dict[str, Any] = {
    "type": "OSC_POSE",
    "control_delta": True,
    "input_type": "delta",  # its name in 1.5, whose base frame has the axes of the world
    "impedance_mode": "fixed",
    "interpolation": None,
    "uncouple_pos_ori": True,
    "kp": 150,
    "damping_ratio": 1,
    "input_max": 1,
    "input_min": -1,
    "output_max": _REACH,
    "output_min": [-reach for reach in _REACH],
}


@dataclass(frozen=True)
class Recording:
    """One `demo_N` group."""

    name: str
    xml: str  # empty if no model was stored
    states: Array  # (steps or steps + 1, 1 + nq + nv): time, qpos, qvel
    actions: Array
    frames: Mapping[str, Array]  # by key in `obs`: the first frame, as it is stored

    def start(self, scene: str) -> Snapshot:
        return {"scene": np.array(scene), "xml": np.array(self.xml), "state": self.states[0]}

    def positions(self, fixtures: Sequence[str] = ()) -> Array:
        """The states as `State.flat`: `qpos`, then the stored pose of each fixture body."""
        root = ElementTree.fromstring(self.xml)
        kinds = [joint.get("type") for joint in root.iterfind(".//body/joint")]
        quaternions = kinds.count("free") + kinds.count("ball") + len(root.findall(".//freejoint"))
        nq = (self.states.shape[1] - 1 + quaternions) // 2  # each makes qpos one longer than qvel
        columns = [self.states[:, 1 : 1 + nq]]
        bodies = {body.get("name"): body for body in root.iter("body")}
        for name in fixtures:
            if name not in bodies:
                raise SweepgateError(
                    f"teacher.source: the model of {self.name} has no body '{name}'; "
                    "it is of another task than its file says"
                )
            position = np.array(bodies[name].get("pos", "0 0 0").split(), dtype=float)
            turn = np.array(bodies[name].get("quat", "1 0 0 0").split(), dtype=float)
            pose = np.concatenate([position, turn / np.linalg.norm(turn)])
            columns.append(np.tile(pose, (len(self.states), 1)))
        return np.hstack(columns)


def files_at(path: Path) -> list[Path]:
    """The file, or the HDF5 files at any depth of the folder."""
    if not path.exists():
        raise SweepgateError(f"teacher.source: {path} does not exist")
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    )
    if not files:
        raise SweepgateError(f"teacher.source: {path} holds no .hdf5 file")
    return files


@contextmanager
def open_data(path: Path) -> Iterator[Any]:
    """The file's `data` group."""
    try:
        with h5py.File(path, "r", locking=False) as file:  # cluster file systems often cannot lock
            if not isinstance(file.get("data"), h5py.Group):
                raise SweepgateError(
                    f"teacher.source: {path} has no group 'data', so it holds no robosuite or "
                    "robomimic demonstrations"
                )
            yield file["data"]
    except OSError as error:
        raise SweepgateError(
            f"teacher.source: {path} cannot be read as HDF5 ({error}); it is another kind of "
            "file, or was cut short: copy or download it again"
        ) from error


def environment_of(path: Path) -> dict[str, Any]:
    """The recorder's arguments to `robosuite.make`, checked against our robot and controller."""
    with open_data(path) as data:
        attributes = dict(data.attrs)
    try:
        stored = json.loads(attributes.get("env_args", attributes.get("env_info", "")))
        settings = {"env_name": attributes.get("env"), **stored, **stored.get("env_kwargs", {})}
        default = {} if releases.has_parts() else {"type": "JOINT_VELOCITY"}
        controller = releases.arm_settings(dict(settings.get("controller_configs") or default))
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise SweepgateError(
            f"teacher.source: {path} has no readable 'env_info' or 'env_args' on its group "
            "'data', so its task is unknown; use the file as robosuite or robomimic wrote it"
        ) from error
    robots = np.ravel(settings.get("robots", "Panda")).tolist()
    found: list[tuple[str, Any, Any]] = [("robots", robots, ["Panda"])]
    found += [("control_freq", settings.get("control_freq", CONTROL_HZ), CONTROL_HZ)]
    found += [(f"controller {k}", controller.get(k, ours), ours) for k, ours in CONTROLLER.items()]
    for what, theirs, ours in found:
        if theirs != ours and theirs != [ours] * 6:
            raise SweepgateError(
                f"teacher.source: {path} was recorded with {what} = {theirs}, and the benchmark "
                f"runs {ours}; its actions would mean something else: use demonstrations of one "
                f"Panda under the default OSC_POSE controller at {CONTROL_HZ} Hz"
            )
    return settings


def recordings(path: Path) -> Iterator[Recording]:
    """In the order of their numbers. The file is open only while one is being read."""
    with open_data(path) as data:
        names = [name for name in data if isinstance(data.get(name), h5py.Group)]
    if not names:
        raise SweepgateError(f"teacher.source: {path} holds no demonstration")
    for name in sorted(names, key=lambda name: ([*map(int, re.findall(r"\d+", name))], name)):
        with open_data(path) as data:
            recording = _read(data[name], name, f"teacher.source: {name} of {path}")
        yield recording


def in_turn(sources: Sequence[Iterator[T]]) -> Iterator[T]:
    """One item of each source, round and round, until all are used up."""
    for items in zip_longest(*sources):
        yield from (item for item in items if item is not None)


def _read(group: Any, name: str, where: str) -> Recording:
    states, actions = _table(group, "states", where), _table(group, "actions", where)
    if actions.shape[1] != ACTIONS.dim:
        raise SweepgateError(
            f"{where} has actions of {actions.shape[1]} numbers; OSC_POSE takes {ACTIONS.dim}"
        )
    if len(states) - len(actions) not in (0, 1):
        raise SweepgateError(
            f"{where} has {len(states)} states for {len(actions)} actions; it needs the state "
            "before each action. An episode cut short for training belongs in teacher.export"
        )
    xml = group.attrs.get("model_file", "")
    xml = xml.decode() if isinstance(xml, bytes) else str(xml)
    try:
        ElementTree.fromstring(xml)
    except ElementTree.ParseError as error:
        raise SweepgateError(
            f"{where} has no readable attribute 'model_file', so its scene cannot be rebuilt; "
            "use the file as robosuite or robomimic wrote it"
        ) from error
    if (theirs := releases.series_of_model(xml)) != releases.installed_series():
        raise SweepgateError(
            f"{where} was recorded with robosuite {theirs}, whose models do not load in the "
            f"{releases.installed_series()} that is installed; in an environment of its own, run: "
            + releases.install_command(theirs)
        )
    frames = {
        key: stored[0]
        for key, stored in group.get("obs", {}).items()
        if getattr(stored, "ndim", 0) == 4 and stored.dtype == np.uint8 and len(stored)
    }
    return Recording(name, xml, states.astype(np.float64), actions, frames)


def _table(group: Any, key: str, where: str) -> Array:
    stored = group.get(key)
    if not isinstance(stored, h5py.Dataset) or stored.ndim != 2 or stored.dtype.kind not in "fiu":
        raise SweepgateError(f"{where} has no table of numbers named '{key}', which replay needs")
    if not 0 < len(stored) <= MAX_STEPS:
        raise SweepgateError(f"{where} has {len(stored)} {key}; it needs from 1 to {MAX_STEPS}")
    values = stored[()]
    if not np.isfinite(values).all():
        raise SweepgateError(f"{where} has NaN or infinity in '{key}'; remove that episode")
    return values if values.dtype.kind == "f" else values.astype(np.float64)

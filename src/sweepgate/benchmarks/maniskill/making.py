"""Making a task's environment. Nothing is downloaded, and nothing asks on standard input."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

from sweepgate.base.errors import SweepgateError, describe, nearest
from sweepgate.base.gpus import visible_gpus

NO_DEVICE = "failed to find a rendering device"


def find_spec(suite: str) -> Any:
    """`suite` is a task's id, or `module:id` for one that a module of the user's registers."""
    module, _, name = suite.rpartition(":")
    try:
        import mani_skill.envs  # noqa: F401
        from mani_skill.utils.registration import REGISTERED_ENVS

        if module:
            sys.path += [str(Path.cwd())] * (str(Path.cwd()) not in sys.path)
            importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SweepgateError(
            f"benchmark: {sys.executable} has no '{error.name}'. Give ManiSkill an environment "
            "of its own (envs/simulators/maniskill.txt), and name that in benchmark.python"
        ) from error
    if name not in REGISTERED_ENVS:
        raise SweepgateError(
            f"benchmark.suites: ManiSkill has no '{name}'; {nearest(name, REGISTERED_ENVS)}"
        )
    return REGISTERED_ENVS[name]


def check_assets(spec: Any) -> None:
    from mani_skill.utils import assets

    for wanted in spec.asset_download_ids or ():
        sources = [wanted]
        if wanted in assets.DATA_GROUPS:
            sources = assets.expand_data_group_into_individual_data_source_ids(wanted)
        if not all(map(assets.is_data_source_downloaded, sources)):
            raise SweepgateError(
                f"benchmark.suites: {spec.uid} needs the assets '{wanted}', which are not on this "
                f"machine. {_fetch(spec.uid)}"
            )


def make(spec: Any, arguments: Mapping[str, Any], draws: bool = False) -> Any:
    """Without a time limit. Unless it `draws`, its observations' `sensor_data` is empty."""
    task = spec.cls
    if not draws:
        task = type(task.__name__, (task,), {"_get_obs_sensor_data": lambda *_, **__: {}})
    # SAPIEN keeps the first device that a process names.
    backends = {"sim_backend": "physx_cpu", "render_backend": "gpu" if visible_gpus() else "cpu"}
    with _explained(spec.uid, arguments):
        return task(**{**spec.default_kwargs, **backends, **arguments})


@contextmanager
def _explained(suite: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    def refuse(question: str) -> NoReturn:
        need = question.partition(" has assets")[0]
        raise SweepgateError(f"benchmark: {need} is not on this machine. {_fetch(need.split()[1])}")

    try:
        with patch("mani_skill.utils.download_asset.prompt_yes_no", refuse):
            yield
    except SweepgateError:
        raise
    except Exception as error:
        if NO_DEVICE in str(error) or "vk::" in str(error):
            raise SweepgateError(
                "benchmark: ManiSkill finds no Vulkan device, which it needs even to draw nothing. "
                "Where there is no GPU, install conda-forge's mesa-lavapipe, and add its "
                "share/vulkan/icd.d/*.json to VK_ICD_FILENAMES"
            ) from error
        given = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        raise SweepgateError(
            f"benchmark: ManiSkill cannot make {suite} with {given}: {describe(error)}"
        ) from error


def _fetch(name: str) -> str:
    return f"Run: {sys.executable} -m mani_skill.utils.download_asset {name}"

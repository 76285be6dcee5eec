"""Finding hf-libero or a fork of it, and importing it without its side effects."""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
import warnings
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco.stack import import_robosuite

INSTALL = "pip install 'sweepgate[libero]' && pip install --no-deps hf-libero==0.1.6"
FORKS = "set benchmark.python to an environment with envs/simulators/libero-forks.txt"
CONFIG_VARIABLE = "LIBERO_CONFIG_PATH"


def installed_version() -> str:
    try:
        return version("hf-libero")
    except PackageNotFoundError as error:
        raise SweepgateError(
            f"benchmark.name: the package 'hf-libero' is not installed; run: {INSTALL}"
        ) from error


def folder() -> Path:
    """Where the package keeps its tasks and starts."""
    installed_version()
    spec: Any = find_spec("libero")
    return Path(next(iter(spec.submodule_search_locations)), "libero")


def use_checkout(folder: Path) -> None:
    """Import `libero` from a fork, which an installed hf-libero would otherwise hide."""
    fork = ModuleType("libero")
    fork.__path__ = [str(folder.parent)]
    if list(sys.modules.setdefault("libero", fork).__path__) != fork.__path__:
        raise SweepgateError(
            "benchmark: this process has imported another LIBERO already. Set benchmark.python, "
            "so that the simulator gets a process of its own"
        )


def import_module(name: str) -> Any:
    """Import `libero.libero.<name>`.

    Finding no config.yaml, the package asks a question and writes one to ~/.libero. Nothing that
    we call reads that file, so it is shown an empty one.
    """
    qualified = f"libero.libero.{name}"
    if qualified in sys.modules:
        return sys.modules[qualified]
    theirs = os.environ.get(CONFIG_VARIABLE)
    # It also changes the warning filters.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        Path(scratch, "config.yaml").touch()
        os.environ[CONFIG_VARIABLE] = scratch
        try:
            module = importlib.import_module(qualified)
        except ImportError as error:
            is_fork = "libero" in sys.modules and sys.modules["libero"].__spec__ is None
            missing = f"'{error.name}', which is not installed" if error.name else f"more ({error})"
            cure = FORKS if is_fork else f"run: {INSTALL}"
            raise SweepgateError(f"benchmark.name: LIBERO needs {missing}; {cure}") from error
        finally:
            del os.environ[CONFIG_VARIABLE]
            if theirs is not None:
                os.environ[CONFIG_VARIABLE] = theirs
    package: Any = sys.modules["libero.libero"]
    if package.libero_config_path == scratch:  # a policy in this process may want the user's own
        package.libero_config_path = theirs or str(Path("~/.libero").expanduser())
        package.config_file = str(Path(package.libero_config_path, "config.yaml"))
    return module


def stock_env(bddl: Path, assets: Path, **settings: Any) -> Any:
    """The robosuite environment inside upstream's wrapper, whose `reset` would hide any error."""
    import_robosuite()
    wrapper = import_module("envs.env_wrapper")
    package: Any = sys.modules["libero.libero"]
    package._assets_path_cache = str(assets)  # the `assets` key of its config.yaml has no effect
    settings.pop("controller_configs", None)  # the wrapper loads the same ones itself
    return wrapper.ControlEnv(str(bddl), **settings).env

"""The user's CALVIN checkout: finding it, and the files that we read from it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_of, digest_path
from sweepgate.base.documents import read_yaml
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate

ORACLE = "calvin_models/conf/callbacks/rollout/tasks/new_playtable_tasks.yaml"
INSTRUCTIONS = "calvin_models/conf/annotations/new_playtable_validation.yaml"
CODE = ("envs", "robot", "scene", "camera")
CONFIGS = ("env", "robot", "scene", "cameras")
EXTRA_MODULES = ("pybullet", "gym", "hydra", "git", "quaternion", "cv2")
CLONE = "git clone --recurse-submodules https://github.com/mees/calvin"


@dataclass(frozen=True)
class Checkout:
    root: Path

    @property
    def env(self) -> Path:
        """The calvin_env submodule."""
        return self.root / "calvin_env"

    @cached_property
    def instructions(self) -> dict[str, str]:
        return {task: texts[0] for task, texts in read_yaml(self.root / INSTRUCTIONS).items()}

    @cached_property
    def oracle_rules(self) -> dict[str, list[Any]]:
        """Task: the name of the oracle's method, then its arguments."""
        return dict(read_yaml(self.root / ORACLE)["tasks"])

    def identity(self) -> dict[str, str]:
        parts = [self.env / "calvin_env" / name for name in CODE]
        parts += [self.env / "conf" / name for name in CONFIGS]
        return {
            "calvin_env": digest_of(*map(digest_path, parts)),
            "calvin_assets": digest_of(digest_path(self.env / "data")),
            "calvin_tasks": digest_of(self.oracle_rules, self.instructions),
            **{name: version(name) for name in ("pybullet", "numpy", "scipy")},
        }


def find_checkout(root: str | None) -> Checkout:
    """The checkout at `benchmark.root` or `$CALVIN_ROOT`, once it and our extra prove whole."""
    key, text = ("benchmark.root", root) if root else ("$CALVIN_ROOT", os.getenv("CALVIN_ROOT"))
    if not text:
        raise SweepgateError(
            f"CALVIN runs from your own checkout, and none is named: run `{CLONE}`, "
            "then set benchmark.root or $CALVIN_ROOT to it"
        )
    try:
        checkout = Checkout(locate(text, key).resolve())
    except SweepgateError as error:
        raise SweepgateError(f"{error}; name a CALVIN checkout, made by `{CLONE}`") from error
    for name in (ORACLE, INSTRUCTIONS):
        if not (checkout.root / name).is_file():
            raise SweepgateError(
                f"{key}: {checkout.root} has no {name}, so it is not a CALVIN checkout: "
                f"name the folder made by `{CLONE}`"
            )
    if not all((checkout.env / name).is_dir() for name in ("calvin_env", "conf", "data")):
        raise SweepgateError(
            f"{key}: the calvin_env submodule of {checkout.root} is empty or incomplete: "
            "run `git submodule update --init calvin_env` there"
        )
    if missing := [name for name in EXTRA_MODULES if find_spec(name) is None]:
        raise SweepgateError(
            f"calvin_env imports {', '.join(missing)}, which this Python lacks: "
            "run `pip install 'sweepgate[calvin]'`"
        )
    return checkout

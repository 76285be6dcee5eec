"""What RoboTwin's files say. Nothing here imports its code, which needs a GPU."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sweepgate.base.digests import digest_file, digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks.settings import option

ARMS = ("left", "right")
CLUTTER = "assets/objects/objaverse/list.json"
MADE_BY_SAPIEN = (".convex.stl", ".convex.ply", ".coacd.ply", ".nonconvex.stl")  # as it loads
MODEL = re.compile(r"""["'](\d{3}_[\w-]+)["']""")  # a folder of assets/objects


def _is_robot(value: Any) -> bool:
    kinds = [type(each) for each in value] if isinstance(value, list) else []
    return kinds in ([str], [str, str, float], [str, str, int])


@dataclass(frozen=True)
class Options:
    config: str = option("demo_clean", lambda v: isinstance(v, str), "a name in task_config/")
    instructions: str = option("unseen", ("unseen", "seen"))
    actions: str = option("qpos", ("qpos", "ee"))
    seed: int = option(0, lambda v: type(v) is int and 0 <= v < 40_000, "a number below 40,000")
    # Stand-ins.
    embodiment: list[Any] | None = option(None, _is_robot, "[robot] or [left, right, distance]")
    planner: str = option("curobo", ("curobo", "mplib"))
    shader: str = option("rt", ("rt", "raster"))


class Checkout:
    def __init__(self, root: Path, options: Options) -> None:
        self.root, self.options = root, options
        configs = [path.stem for path in (root / "task_config").glob("[!_]*.yml")]
        if options.config not in configs:
            raise SweepgateError(
                f"benchmark.options.config: '{options.config}' is not in {root / 'task_config'}; "
                + nearest(options.config, configs)
            )
        self.step_limits: dict[str, int] = self._read("task_config/_eval_step_limit.yml")

    def _read(self, path: str | Path) -> Any:
        import yaml

        try:
            return yaml.safe_load((self.root / path).read_text(encoding="utf-8"))
        except FileNotFoundError:
            raise self._lacks([self.root / path]) from None

    @cached_property
    def tasks(self) -> list[str]:
        return sorted(path.stem for path in (self.root / "envs").glob("[!_]*.py"))

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """For `setup_demo`, as script/eval_policy.py makes them."""
        config = self._read(f"task_config/{self.options.config}.yml")
        embodiment = self.options.embodiment or config["embodiment"]
        known = self._read("task_config/_embodiment_config.yml")
        config.update(embodiment=embodiment, dual_arm_embodied=len(embodiment) == 1)
        config.update(task_config=self.options.config, eval_mode=True, render_freq=0)
        config["data_type"].update(endpose=True, qpos=True)
        if len(embodiment) > 1:
            config["embodiment_dis"] = embodiment[2]
        for arm, robot in zip(ARMS, embodiment * 2):
            if robot not in known:
                raise SweepgateError(
                    f"benchmark.options.embodiment: '{robot}' is unknown; {nearest(robot, known)}"
                )
            config[f"{arm}_robot_file"] = folder = known[robot]["file_path"]
            config[f"{arm}_embodiment_config"] = self._read(Path(folder, "config.yml"))
        return config

    def joints(self, arm: str) -> int:
        return len(self.arguments[f"{arm}_embodiment_config"]["arm_joints_name"][ARMS.index(arm)])

    @cached_property
    def cameras(self) -> dict[str, tuple[int, int]]:
        """The height and width of each."""
        asked, sizes = self.arguments["camera"], self._read("task_config/_camera_config.yml")
        static = self.arguments["left_embodiment_config"]["static_camera_list"]
        kinds = {each["name"]: each.get("type") for each in static}
        kinds["head_camera"] = asked["collect_head_camera"] and asked["head_camera_type"]
        for arm in ARMS:
            kinds[f"{arm}_camera"] = asked["collect_wrist_camera"] and asked["wrist_camera_type"]
        return {name: (sizes[kind]["h"], sizes[kind]["w"]) for name, kind in kinds.items() if kind}

    def check_assets(self, tasks: list[str]) -> None:
        root, randomized = self.root, self.arguments["domain_randomization"]
        needed = [*self._robot_files(), root / CLUTTER, root / "assets/objects/same.json"]
        for task in tasks:
            needed += self._objects(task)
        if randomized.get("random_background"):
            needed.append(root / "assets/background_texture/unseen")
        if missing := [path for path in needed if not path.exists()]:
            raise self._lacks(missing)
        clutter = json.loads((root / CLUTTER).read_text(encoding="utf-8"))["item_names"]
        if randomized.get("cluttered_table") and not clutter:
            raise self._lacks([root / "assets/objects/objaverse/*"])

    def _objects(self, task: str) -> list[Path]:
        source = (self.root / "envs" / f"{task}.py").read_text(encoding="utf-8")
        return [self.root / "assets/objects" / name for name in sorted(set(MODEL.findall(source)))]

    def _robot_files(self) -> Iterator[Path]:
        for arm in ARMS:
            folder = self.root / self.arguments[f"{arm}_robot_file"]
            yield (model := folder / self.arguments[f"{arm}_embodiment_config"]["urdf_path"])
            meshes = ElementTree.parse(model).iter("mesh") if model.exists() else ()
            names = (mesh.attrib["filename"] for mesh in meshes)
            yield from (model.parent / name for name in names if "://" not in name)

    def _lacks(self, paths: list[Path]) -> SweepgateError:
        return SweepgateError(
            f"benchmark.root: {len(set(paths))} of RoboTwin's assets are missing, such as "
            f"{paths[0]}. In the checkout, run: bash script/_download_assets.sh"
        )

    def digest(self, task: str) -> str:
        """Of all that decides the task's starts and its expert."""
        root, randomized = self.root, self.arguments["domain_randomization"]
        files = [root / f"envs/{task}.py", *root.glob("envs/_*.py"), *self._robot_files()]
        files += [path for path in root.glob("envs/*/*.py") if path.parent.name != "curobo"]
        for arm in ARMS:
            files += (root / self.arguments[f"{arm}_robot_file"]).glob("*.*")
        files += [path for folder in self._objects(task) for path in folder.rglob("*")]
        libraries = {"cluttered_table": "objects", "random_background": "background_texture"}
        sizes = [  # these are gigabytes
            (str(path.relative_to(root)), path.stat().st_size)
            for option, folder in libraries.items()
            for path in (
                sorted((root / "assets" / folder).rglob("*")) if randomized.get(option) else ()
            )
            if path.is_file() and not path.name.endswith(MADE_BY_SAPIEN)
        ]
        return digest_of(_digests(files), sizes, self.arguments, self.cameras, self.options.planner)

    def words_digest(self, tasks: list[str]) -> str:
        """Of all that its instructions are made from."""
        folder = self.root / "description"
        files = [*folder.glob("utils/*.py"), *folder.glob("objects_description/**/*.json")]
        return digest_of(
            _digests([*files, *(folder / f"task_instruction/{t}.json" for t in tasks)])
        )


def _digests(files: list[Path]) -> list[str]:
    kept = (path for path in sorted(set(files)) if not path.name.endswith(MADE_BY_SAPIEN))
    return [digest_file(path) for path in kept if path.is_file()]

"""A suite's task: `environment`, `environment/object/part`, or the path of a task graph."""

from __future__ import annotations

import json
import random
import sys
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError, describe, nearest
from sweepgate.benchmarks.checkouts import without
from sweepgate.benchmarks.maniskill.making import find_spec

GRAPHS = (".yaml", ".yml", ".json")
JUDGE = ("openai", "transformers", "transformers.image_utils")  # an optional one, by a hosted model


@dataclass(frozen=True)
class Task:
    env: str
    arguments: dict[str, Any] = field(default_factory=dict)
    graph: Any = None

    @property
    def instruction(self) -> str:
        """MetaFine leaves it to the command line."""
        skills = [step.skill for step in self.graph.steps] if self.graph else [self.env]
        words = ", then ".join(skill.replace("pure_", "").replace("_", " ") for skill in skills)
        part = self.arguments.get("part_name")
        return words.replace(" part", f" the {part.replace('_', ' ')}", 1) if part else words


def import_checkout(root: Path) -> None:
    find_spec("PickCube-v1")  # which says what to do if there is no ManiSkill
    sys.path[:0] = [str(root)] * (str(root) not in sys.path)
    with without(JUDGE):
        import_module("core.common")


def read_task(root: Path, suite: str) -> Task:
    if suite.endswith(GRAPHS):
        task = _read_graph(next(filter(Path.is_file, [Path(suite)]), root / suite))
    else:
        env, *rest = suite.split("/")
        if len(rest) not in (0, 2):
            raise SweepgateError(f"benchmark.suites: write '{suite}' as environment/object/part")
        task = Task(env, dict(zip(("object_name", "part_name"), rest)))
    if task.env not in (known := _environments()):
        raise SweepgateError(
            f"benchmark.suites: MetaFine has no '{task.env}'; {nearest(task.env, known)}"
        )
    if task.arguments and not issubclass(
        find_spec(task.env).cls, sys.modules["core.env"].GraspPartEnv
    ):
        raise SweepgateError(f"benchmark.suites: {task.env} takes no object, so write it alone")
    objects = [path.parent.name for path in (root / "assets").glob("*/grasp_poses.json")]
    if (name := task.arguments.get("object_name")) is not None and name not in objects:
        raise SweepgateError(
            f"benchmark.suites: {root / 'assets'} has no annotated object '{name}'; "
            + nearest(name, objects)
        )
    return task


def _read_graph(path: Path) -> Task:
    try:
        graph = import_module("utils.task_graph").load_task_graph(path)
        for predicate in [graph.success, *(stage.get("success") for stage in graph.stages)]:
            _compiled(predicate)
    except Exception as error:
        raise SweepgateError(
            f"benchmark.suites: the task graph {path}: {describe(error)}"
        ) from error
    named = {"object_name": graph.object, "part_name": graph.part}
    arguments = {key: str(value) for key, value in named.items() if value is not None}
    return Task(graph.env, {**arguments, "skill_chain": graph.to_chain()}, graph)


def _compiled(predicate: Any) -> Any:
    compiler = import_module("core.predicates").compile_predicate
    return None if predicate is None else compiler(predicate)


def _environments() -> list[str]:
    from mani_skill.utils.registration import REGISTERED_ENVS

    return [name for name, spec in REGISTERED_ENVS.items() if spec.cls.__module__ == "core.env"]


def spec_of(root: Path, task: Task) -> Any:
    spec = copy(find_spec(task.env))

    class Repeatable(spec.cls):  # type: ignore[name-defined]
        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments)
            if graph := task.graph:
                _check_names(self, [graph.success, *(s.get("success") for s in graph.stages)])
                self.goal_predicate = _compiled(graph.success)
                self.stage_predicates = [
                    {"name": stage.get("name") or number, "predicate": _compiled(stage["success"])}
                    for number, stage in enumerate(graph.stages)
                    if stage.get("success") is not None
                ]

        def reset(self, seed: Any = None, options: Any = None) -> Any:
            """Its scenes draw from the global generators."""
            if isinstance(seed, int):
                np.random.seed(seed)
                random.seed(seed)
            return super().reset(seed=seed, options=options)

        def grasped(self, part_name: str | None = None) -> bool:
            """Upstream's is true only once the expert has said so, and so never for a policy."""
            link = links_of(root, self.object_name).get(part_name or "")
            return is_held(self, link) and (
                bool(link or not part_name) or part_name == _nearest_part(self)
            )

    spec.cls, spec.default_kwargs = Repeatable, {**spec.default_kwargs, **task.arguments}
    return spec


def _check_names(env: Any, predicate: Any) -> None:
    """Upstream takes a name that it does not know for false, at every step."""
    if isinstance(predicate, list):
        for each in predicate:
            _check_names(env, each)
    for kind, value in predicate.items() if isinstance(predicate, dict) else ():
        if kind in ("placed_in", "stacked_on"):
            raise SweepgateError(
                f"benchmark.suites: MetaFine's `{kind}` is never true; use another"
            )
        if kind == "grasped" and value is not None:
            _require(value, "part", env.object_config["grasp_parts"])
        elif kind == "joint_value":
            _require(value[2], "joint", [j.name for j in env.target_object.get_active_joints()])
        else:
            _check_names(env, value)


def _require(name: str, what: str, known: Collection[str]) -> None:
    if name not in known:
        raise SweepgateError(
            f"benchmark.suites: the task graph's object has no {what} '{name}'; "
            + nearest(name, known)
        )


def _nearest_part(env: Any) -> str:
    """By the annotated grasps, for an object whose parts name no link."""
    pose_of = import_module("utils.grasp_compute").get_grasp_pose_from_config
    hand = env.agent.tcp.pose.sp.p
    distances = [
        (np.linalg.norm(np.ravel(pose_of(env, part, number).p) - hand), part)
        for part, grasps in env.object_config["grasp_parts"].items()
        for number in range(len(grasps))
    ]
    return min(distances)[1]


def links_of(root: Path, name: str) -> dict[str, str]:
    """By part, where the object's annotation says."""
    path = root / "assets" / name / "capabilities.json"
    parts = json.loads(path.read_text(encoding="utf-8"))["parts"] if path.exists() else {}
    return {part: facts.get("link") for part, facts in parts.items()}


def is_held(env: Any, link: str | None) -> bool:
    """Whether both fingers press on that link of the task's object, or on any."""
    links = env.target_object.get_links()
    return any(env.agent.is_grasping(each) for each in links if link in (None, each.name))

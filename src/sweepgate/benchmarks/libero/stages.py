"""Stages from a task's goal: a branch for each predicate, which ends in LIBERO's own test of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sweepgate.benchmarks._graphs import Skill, Stage
from sweepgate.benchmarks._mujoco.stages import Check, Part, branch, placing
from sweepgate.benchmarks.libero.tasks import Goal

OVER_TARGET = 0.05  # metres from an object's axis, or from a small region's; `On` asks for 0.03
SKILLS: dict[str, Skill] = {"turnon": "rotate-along", "turnoff": "rotate-along"}


def stages_of(env: Any, goals: list[Goal], pushed: bool) -> list[Stage[Any]]:
    """A goal that the start has met already, such as a lit stove, has no stage."""
    goals = [goal for goal in goals if len(goal) == 3 or not env._eval_predicate(goal)]
    stages: list[Stage[Any]] = []
    filled: dict[str, str] = {}  # a target: the stage that puts something there
    for goal in sorted(goals, key=len, reverse=True):
        label = goal[1] if len(goals) > 1 else ""
        if len(goal) == 3:
            own = _moving(env, goal, label, pushed)
            filled[goal[2]] = own[-1].name
        else:
            own = branch(_operating(env, goal), label)
            if goal[0] == "close":  # only once it has been filled
                after = [stage for target, stage in filled.items() if target.startswith(goal[1])]
                own[0] = replace(own[0], after=tuple(after))
        stages += own
    return stages


def _moving(env: Any, goal: Goal, label: str, pushed: bool) -> list[Stage[Any]]:
    predicate, thing, target = goal
    part, model, data = Part(env, env.obj_body_id[thing]), env.sim.model._model, env.sim.data._data
    if target in env.object_sites_dict:
        site = model.site(target)
        centre, radius = data.site_xpos[site.id], max(float(np.linalg.norm(site.size)), OVER_TARGET)
    else:
        centre, radius = data.xpos[env.obj_body_id[target]], OVER_TARGET
    stages = placing(part, lambda _: part.over(centre, radius), _holds(goal))
    if pushed:
        stages = [stage for stage in stages if stage.name != "grasp"]
    if predicate == "in" and _is_shut(env, target):
        stages.insert(0, Stage("open", "slide-along", _holds(("open", target))))
    return branch(stages, label)


def _operating(env: Any, goal: Goal) -> list[Stage[Any]]:
    predicate, thing = goal
    body = env.sim.model._model.joint(env.get_object(thing).joints[0]).bodyid[0]
    return [
        Stage("reach", "align", Part(env, int(body)).reached),
        Stage(predicate, SKILLS.get(predicate, "slide-along"), _holds(goal)),
    ]


def _is_shut(env: Any, region: str) -> bool:
    state = env.object_states_dict[region]
    opens = hasattr(env.get_object(getattr(state, "parent_name", None)), "is_open")
    return bool(opens and env.object_sites_dict[region].joints and not state.is_open())


def _holds(goal: Goal) -> Check:
    return lambda env: bool(env._eval_predicate(goal))

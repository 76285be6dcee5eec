"""The stages of CALVIN's 34 tasks. The last of each is the oracle's own verdict."""

from __future__ import annotations

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import hypot, radians, remainder, tau
from typing import Any

from sweepgate.benchmarks._graphs import Graph, Stage
from sweepgate.benchmarks.calvin.effects import JOINTS
from sweepgate.benchmarks.calvin.scenes import Scene, block_poses
from sweepgate.contracts.native import Array

UNDER_WAY = 1 / 3  # of the way that the oracle asks for, in its direction
OVER_BLOCK = 0.03  # metres between the centres of blocks 4 cm wide and more
SHELF_Y, TABLE_EDGE_Y = 0.02, -0.19  # the shelf lies behind the one, the drawer before the other
DRAWER_HALF_WIDTH = 0.18
FINGERS = ({9, 10}, {11, 12})  # the robot's links: each finger with its tip
LINKS = {
    "base__slide": "slide_link",
    "base__drawer": "drawer_link",
    "led": "button_link",
    "lightbulb": "switch_link",
}


@dataclass(frozen=True)
class Moment:
    scene_obs: Array
    contacts: Any  # the robot's, from pybullet: [2] the other body, [3] its own link, [4] theirs
    solved: bool


Check = typing.Callable[[Moment], bool]


def graph_of(
    rule: list[Any], scene: Scene, start: Array, scene_info: Mapping[str, Any]
) -> Graph[Moment]:
    """`rule` is the oracle's, and `start` the `scene_obs` at which the subtask begins."""
    return Graph.chain(*_Builder(scene, start, scene_info).stages(rule))


def _solved(now: Moment) -> bool:
    return now.solved


class _Builder:
    def __init__(self, scene: Scene, start: Array, scene_info: Mapping[str, Any]) -> None:
        self._scene, self._start = scene, start
        self._table = scene_info["fixed_objects"]["table"]
        self._rows = {f"block_{colour}": row for row, colour in enumerate(scene.colours)}
        self._uids = {name: scene_info["movable_objects"][name]["uid"] for name in self._rows}

    def stages(self, rule: list[Any]) -> list[Stage[Moment]]:
        blocks, (kind, thing, amount, *_) = list(self._rows), [*rule, 0, 0]
        if kind == "rotate_object":
            turn = Stage("turn", "rotate-along", self._turned(thing, radians(amount)))
            return [self._reach(thing), turn, Stage("rotate", "rotate-along", _solved)]
        if kind == "push_object":
            move = Stage("move", "slide-along", self._pushed(thing, amount))
            return [self._reach(thing), move, Stage("push", "slide-along", _solved)]
        if kind == "move_door_rel":
            move = Stage("move", "slide-along", self._slid(JOINTS[thing], amount))
            return [self._touch(thing), move, Stage("slide", "slide-along", _solved)]
        if kind == "lift_object":
            return [self._reach(thing), self._grasp(thing), Stage("lift", "slide-along", _solved)]
        if kind == "toggle_light" and thing == "led":
            return [self._touch("led"), Stage("press", "press-part", _solved)]
        if kind == "toggle_light":
            return [self._touch(thing), Stage("toggle", "toggle-part", _solved)]
        if kind == "place_object":
            there = self._over_drawer if rule[-1] == "drawer_link" else _over_shelf
            return self._delivery(self._grasp(*blocks), there)
        if kind == "push_object_into":
            return self._delivery(self._reach(*blocks), self._over_drawer)
        if kind == "stack_objects":
            align = Stage("align", "align", _one_over_another)
            return [self._grasp(*blocks), align, Stage("place", "insert", _solved)]
        if kind == "unstack_objects":
            return [self._reach(*blocks), Stage("unstack", "slide-along", _solved)]
        return []  # a task of somebody's own checkout

    def _reach(self, *blocks: str) -> Stage[Moment]:
        uids = {self._uids[block] for block in blocks}
        return Stage("reach", "align", lambda now: any(c[2] in uids for c in now.contacts))

    def _touch(self, part: str) -> Stage[Moment]:
        link = self._table["uid"], self._table["links"][LINKS[part]]
        return Stage("reach", "align", lambda now: any((c[2], c[4]) == link for c in now.contacts))

    def _grasp(self, *blocks: str) -> Stage[Moment]:
        uids = [self._uids[block] for block in blocks]

        def holds(now: Moment) -> bool:
            touching = ({c[3] for c in now.contacts if c[2] == uid} for uid in uids)
            return any(all(links & finger for finger in FINGERS) for links in touching)

        return Stage("grasp", "grasp-part", holds)

    def _turned(self, block: str, angle: float) -> Check:
        row = self._rows[block]
        yaw = block_poses(self._start)[row, 5]
        return lambda now: (
            remainder(block_poses(now.scene_obs)[row, 5] - yaw, tau) / angle > UNDER_WAY
        )

    def _pushed(self, block: str, way: float) -> Check:
        row = self._rows[block]
        x = block_poses(self._start)[row, 0]
        return lambda now: bool((block_poses(now.scene_obs)[row, 0] - x) / way > UNDER_WAY)

    def _slid(self, joint: int, way: float) -> Check:
        return lambda now: bool((now.scene_obs[joint] - self._start[joint]) / way > UNDER_WAY)

    def _delivery(
        self, first: Stage[Moment], there: Callable[[float, float], bool]
    ) -> list[Stage[Moment]]:
        """A block that lay there from the start is not the one meant."""
        places = block_poses(self._start)[:, :2].tolist()
        elsewhere = [row for row, place in enumerate(places) if not there(*place)]

        def aligned(now: Moment) -> bool:
            places = block_poses(now.scene_obs)[:, :2].tolist()
            return now.solved or any(there(*places[row]) for row in elsewhere)

        return [first, Stage("align", "align", aligned), Stage("place", "insert", _solved)]

    def _over_drawer(self, x: float, y: float) -> bool:
        return y < TABLE_EDGE_Y and abs(x - self._scene.drawer) < DRAWER_HALF_WIDTH


def _over_shelf(x: float, y: float) -> bool:
    return y > SHELF_Y


def _one_over_another(now: Moment) -> bool:
    places = block_poses(now.scene_obs)[:, :2].tolist()
    pairs = zip(places, places[1:] + places[:1])
    return any(hypot(x - u, y - v) < OVER_BLOCK for (x, y), (u, v) in pairs)

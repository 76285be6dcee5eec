"""CALVIN's 34 tasks as moves between symbolic conditions."""

from __future__ import annotations

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

COLOURS = ("red", "blue", "pink")
SHELF = ("slider_right", "slider_left")


class Condition(NamedTuple):
    """The order of the fields is CALVIN's: a start's seed depends on it."""

    led: int
    lightbulb: int
    slider: str
    drawer: str
    red_block: str
    blue_block: str
    pink_block: str
    grasped: int

    def blocks_at(self, *places: str) -> list[str]:
        return [f"{c}_block" for c in COLOURS if getattr(self, f"{c}_block") in places]

    def changed(self, changes: dict[str, Any]) -> Condition:
        return self._replace(**changes)


VALUES = ((0, 1), (0, 1), ("right", "left"), ("closed", "open"), *[("table", *SHELF)] * 3, (0,))
# The 192 official ones: a place on the shelf holds one block, and the table two.
START_CONDITIONS = tuple(
    condition
    for condition in map(Condition._make, product(*VALUES))
    if len(condition.blocks_at("table")) <= 2
    and all(len(condition.blocks_at(place)) <= 1 for place in SHELF)
)

# Task: its kind, of which a sequence holds one. The generator draws from the tasks in this order.
KINDS = {
    **{
        f"{verb}_{colour}_block_{side}": "shift"
        for verb, colour, side in product(("rotate", "push"), COLOURS, ("right", "left"))
    },
    **dict.fromkeys(("move_slider_left", "move_slider_right"), "slider"),
    **dict.fromkeys(("open_drawer", "close_drawer"), "drawer"),
    **{
        f"lift_{colour}_block_{place}": f"lift_{place}"
        for colour, place in product(COLOURS, ("table", "slider", "drawer"))
    },
    **dict.fromkeys(("place_in_slider", "place_in_drawer"), "place"),
    **{task: task for task in ("stack_block", "unstack_block")},
    **{f"turn_{to}_{light}": "light" for light, to in product(("lightbulb", "led"), ("on", "off"))},
    "push_into_drawer": "push_into_drawer",
}
TASKS = tuple(KINDS)


@lru_cache(None)
def after(now: Condition, task: str) -> Condition | None:
    """The condition that the task leads to; None if it is impossible or has several outcomes."""
    changes = _with_block_in_hand(now, task) if now.grasped else _with_empty_hand(now, task)
    return None if changes is None else now.changed(changes)


def _with_block_in_hand(now: Condition, task: str) -> dict[str, Any] | None:
    (held,) = now.blocks_at("grasped")
    on_table = now.blocks_at("table")
    if task == "place_in_slider":
        # CALVIN books the block on the door's own side, which is the one that the door covers.
        return {held: f"slider_{now.slider}", "grasped": 0}
    if task == "place_in_drawer" and now.drawer == "open":
        return {held: "drawer", "grasped": 0}
    if task == "stack_block" and len(on_table) == 1:
        return {held: "stacked_top", on_table[0]: "stacked_bottom", "grasped": 0}
    return None


def _with_empty_hand(now: Condition, task: str) -> dict[str, Any] | None:
    verb, second, last = words_of(task)
    block = f"{second}_block"
    if "_block_" in task and verb in ("rotate", "push"):
        return {} if block in now.blocks_at("table") else None
    if task.startswith("move_slider_"):
        return {"slider": last} if now.slider != last else None
    if second == "drawer":
        wanted = "open" if verb == "open" else "closed"
        return {"drawer": wanted} if now.drawer != wanted else None
    if verb == "turn":
        return {last: int(second == "on")} if getattr(now, last) != (second == "on") else None
    if verb == "lift":
        uncovered = "slider_left" if now.slider == "right" else "slider_right"
        there = block in now.blocks_at(uncovered if last == "slider" else last)
        shut_in = last == "drawer" and now.drawer == "closed"
        return {block: "grasped", "grasped": 1} if there and not shut_in else None
    if task == "unstack_block":
        return dict.fromkeys(now.blocks_at("stacked_top", "stacked_bottom"), "table") or None
    if task == "push_into_drawer":
        on_table = now.blocks_at("table")
        alone = on_table and len(now.blocks_at(*SHELF)) == 2
        return {on_table[0]: "drawer"} if alone and now.drawer == "open" else None
    return None


def words_of(task: str) -> tuple[str, str, str]:
    """The first, the second and the last word of a task's name."""
    first, _, rest = task.partition("_")
    return first, rest.partition("_")[0], task.rpartition("_")[2]

"""A scripted, closed-loop policy for all 34 tasks. It reads the state and no frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.calvin import block_skills, table_skills
from sweepgate.benchmarks.calvin.hand import Block, Hand, Motion
from sweepgate.benchmarks.calvin.scenes import Scene
from sweepgate.benchmarks.calvin.symbols import words_of
from sweepgate.contracts.native import Array, Observation


class Teacher:
    def __init__(self, instructions: Mapping[str, str], scene: Callable[[], Scene]) -> None:
        self._tasks = {text: task for task, text in instructions.items()}
        self._scene = scene
        self._motion: Motion | None = None

    def reset(self, seed: int = 0) -> None:
        self._motion = None

    def act(self, observation: Observation) -> Array:
        if self._motion is None:
            if (task := self._tasks.get(observation["instruction"])) is None:
                raise SweepgateError(
                    "the scripted teacher knows only the instructions of CALVIN's evaluation, "
                    f"and not {observation['instruction']!r}"
                )
            self._hand = Hand(self._scene(), observation)
            self._motion = _keep_trying(self._hand, task)
        self._hand.see(observation)
        return next(self._motion)


def _keep_trying(hand: Hand, task: str) -> Motion:
    """A subtask ends the moment that it is solved, so a skill that returns has failed."""
    if task not in ("move_slider_left", "move_slider_right", "open_drawer", "close_drawer"):
        yield from table_skills.finish_door(hand)
    start = {colour: hand.block(colour) for colour in hand.scene.colours}
    while True:
        yield from _attempt(hand, task, start)
        yield hand.rest()


def _attempt(hand: Hand, task: str, start: Mapping[str, Block]) -> Motion:
    verb, second, last = words_of(task)
    if task.startswith("move_slider_"):
        return table_skills.move_slider(hand, last == "left")
    if task in ("open_drawer", "close_drawer"):
        return table_skills.move_drawer(hand, verb == "open")
    if (verb, last) == ("turn", "lightbulb"):
        return table_skills.move_switch(hand, second == "on")
    if (verb, last) == ("turn", "led"):
        return table_skills.press_button(hand)
    if "_block_" in task and verb == "rotate":
        return block_skills.rotate(hand, second, 1 if last == "left" else -1)
    if "_block_" in task and verb == "push":
        return block_skills.push(hand, second, start[second], 1 if last == "right" else -1)
    if "_block_" in task and verb == "lift":
        return block_skills.lift(hand, second)
    plain = {
        "place_in_slider": block_skills.put_on_shelf,
        "place_in_drawer": block_skills.put_in_drawer,
        "push_into_drawer": block_skills.push_into_drawer,
        "stack_block": block_skills.stack,
        "unstack_block": block_skills.unstack,
    }
    if task in plain:
        return plain[task](hand)
    raise SweepgateError(f"the scripted teacher has no skill for the task '{task}'")

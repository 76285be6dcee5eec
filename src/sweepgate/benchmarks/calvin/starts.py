"""The official start of a symbolic condition: the arguments of `env.reset`."""

from __future__ import annotations

from functools import lru_cache
from math import pi

import numpy as np

from sweepgate.benchmarks.calvin import scenes
from sweepgate.benchmarks.calvin.scenes import SCENES, block_poses
from sweepgate.benchmarks.calvin.symbols import COLOURS, START_CONDITIONS, Condition, after
from sweepgate.contracts.native import Array

NEUTRAL_TOOL = (0.02586889, -0.2313129, 0.5712808, 3.09045411, -0.02908596, 1.50013585, 0.07999963)
NEUTRAL_ARM = (
    -1.21779124,
    1.03987629,
    2.11978254,
    -2.34205014,
    -0.87015899,
    1.64119093,
    0.55344928,
)
SHELF_SLOTS = {
    "slider_left": (-0.240851662, 0.0924044687, 0.460990009),
    "slider_right": (0.070341633, 0.0924044687, 0.460990009),
}
TABLE_SLOTS = ((0.0500000896, -0.120000177, 0.459990009), (0.229995412, -0.11999514, 0.45999001))
FNV_PRIME = 16777619


def seed_of(condition: Condition) -> int:
    """What `pyhash.fnv1_32` gives: unlike the textbook's FNV-1, it starts at 0 and reads UTF-16."""
    value = 0
    for byte in f"dict_values({list(condition)})".encode("utf-16-le"):
        value = (value * FNV_PRIME) % 2**32 ^ byte
    return value


def start_of(condition: Condition, suite: str = "D") -> tuple[Array, Array]:
    """`robot_obs` and `scene_obs`.

    CALVIN defines them for scene D alone. In the others each block goes to its own row, and the
    slots move with the furniture, or a block would start inside the button or a wall.
    """
    scene = SCENES[suite]
    scene_obs = np.zeros(scenes.SCENE_OBS_SIZE)
    scene_obs[scenes.SLIDER] = scene.slider_travel * (condition.slider == "left")
    scene_obs[scenes.DRAWER] = scenes.DRAWER_TRAVEL * (condition.drawer == "open")
    scene_obs[scenes.SWITCH] = scenes.SWITCH_TRAVEL * condition.lightbulb
    scene_obs[[scenes.LIGHTBULB, scenes.LED]] = condition.lightbulb, condition.led

    random = np.random.RandomState(seed_of(condition))
    first, second = (TABLE_SLOTS[i] for i in random.permutation(2))
    slots = {"red": first, "blue": second if condition.red_block == "table" else first}
    for colour in COLOURS:
        place = getattr(condition, f"{colour}_block")
        pose = block_poses(scene_obs)[scene.colours.index(colour)]
        pose[:3] = slots.get(colour, second) if place == "table" else SHELF_SLOTS[place]
        pose[0] += scene.table_shift if place == "table" else scene.shelf_shift
        pose[5] = random.uniform(pi / 2 - pi / 8, pi / 2 + pi / 8)
    return np.array([*NEUTRAL_TOOL, *NEUTRAL_ARM, scenes.OPEN]), scene_obs


def nearest_condition(scene_obs: Array, suite: str, task: str) -> Condition | None:
    """Of the conditions that allow the task, the one that starts most like `scene_obs`.

    None allows a task that needs a block in the hand, in the drawer or on another block.
    """
    offsets = _official_scenes(suite) - scene_obs
    distances = np.abs(offsets[:, : scenes.LED + 1]).sum(axis=1)
    distances += [np.linalg.norm(block_poses(row)[:, :3], axis=1).sum() for row in offsets]
    ranked = (START_CONDITIONS[i] for i in np.argsort(distances, kind="stable"))
    return next((condition for condition in ranked if after(condition, task)), None)


@lru_cache(None)
def _official_scenes(suite: str) -> Array:
    return np.array([start_of(condition, suite)[1] for condition in START_CONDITIONS])

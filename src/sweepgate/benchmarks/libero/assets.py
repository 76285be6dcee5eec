"""The meshes and textures, which the package does not bring."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.base.files import locate
from sweepgate.benchmarks._mujoco.scenes import with_link7
from sweepgate.benchmarks._mujoco.stack import import_robosuite
from sweepgate.benchmarks.libero import package
from sweepgate.benchmarks.libero.tasks import Task

VARIABLE = "LIBERO_ASSETS"
DOWNLOADED = "~/.cache/libero/assets"  # where the package puts them
SOURCE = "the folder libero/libero/assets of LIBERO's repository"
OBJECT_FOLDERS = ("stable_scanned_objects", "stable_hope_objects", "turbosquid_objects")
# By problem: the room's model, and the floor and wall textures that replace those which it names.
_TILES, _PLASTER = "light-gray-floor-tile", "light-gray-plaster"
ROOMS = {
    "libero_tabletop_manipulation": ("tabletop", _TILES, _PLASTER),
    "libero_floor_manipulation": ("floor", _TILES, _PLASTER),
    "libero_study_tabletop_manipulation": ("study", _TILES, _PLASTER),
    "libero_kitchen_tabletop_manipulation": (
        "kitchen_tabletop",
        "gray_ceramic_tile",
        "yellow_linen_wall_texture",
    ),
    "libero_living_room_tabletop_manipulation": (
        "living_room_tabletop",
        "seamless_wood_planks_floor",
        _PLASTER,
    ),
}


def find(root: str | None) -> Path:
    """`benchmark.root`, else the variable, else where the package looks, else its download."""
    if root is not None:
        return locate(root, "benchmark.root")
    if os.environ.get(VARIABLE):
        return locate(os.environ[VARIABLE], f"${VARIABLE}")
    for folder in (package.folder() / "assets", Path(DOWNLOADED).expanduser()):
        if (folder / "scenes").is_dir():
            return folder
    downloads = package.import_module("utils.download_utils")
    try:
        with redirect_stdout(io.StringIO()):  # its chatter; the progress bar is on stderr
            return Path(downloads.download_assets_from_huggingface())
    except Exception as error:  # the hub's client raises many kinds
        raise SweepgateError(
            f"benchmark.root is not set, and LIBERO's assets could not be downloaded "
            f"({describe(error).splitlines()[0]}); try again on a machine that reaches "
            f"huggingface.co, or set benchmark.root or ${VARIABLE} to {SOURCE}"
        ) from error


def needed(root: Path, tasks: Iterable[Task]) -> list[Path]:
    """Every file that these tasks of one suite open. It raises unless all are there."""
    tasks = list(tasks)
    files: set[Path] = set()
    for problem in {task.problem() for task in tasks}:
        room, floor, wall = ROOMS[problem]
        styles = {"texplane": f"../textures/{floor}.png", "tex-wall": f"../textures/{wall}.png"}
        files.update(with_its_files(root / f"scenes/libero_{room}_base_style.xml", styles))
    for category in {category for task in tasks for category in task.things().values()}:
        places = [root / folder / category for folder in OBJECT_FOLDERS]
        models = [place / f"{category}.xml" for place in [*places, root / "articulated_objects"]]
        files.update(with_its_files(next(filter(Path.exists, models), root / category), {}))
    if missing := sorted(os.path.relpath(file, root) for file in files if not file.is_file()):
        raise SweepgateError(
            f"benchmark.root: {root} lacks {len(missing)} of the assets of {tasks[0].suite} "
            f"({', '.join(missing[:4])}{', ...' * (len(missing) > 4)}); point it at a whole copy "
            f"of {SOURCE}. If a download was cut short, delete {DOWNLOADED} to start it again"
        )
    return sorted(files)


def with_its_files(model: Path, replaced: dict[str, str]) -> Iterator[Path]:
    yield model
    if not model.is_file():
        return
    try:
        assets = ElementTree.parse(model).findall("asset/*[@file]")
    except ElementTree.ParseError as error:
        raise SweepgateError(
            f"benchmark.root: {model} is not XML ({error}); copy it again from {SOURCE}"
        ) from error
    # Of two assets with one name, as in the stove, robosuite keeps the first.
    for asset in {(asset.tag, asset.get("name")): asset for asset in reversed(assets)}.values():
        file = replaced.get(asset.get("name", ""), asset.attrib["file"])
        yield Path(os.path.normpath(model.parent / file))


def relocate(xml: str, root: Path) -> str:
    """Point a demonstration's model, which holds its recorder's paths, at the files here.

    Upstream's own repair mends robosuite's paths and leaves LIBERO's.
    """
    robots = Path(import_robosuite().__file__).parent
    model = ElementTree.fromstring(with_link7(xml))
    for asset in model.iterfind("asset/*[@file]"):
        theirs = os.path.normpath(asset.attrib["file"])
        home = robots if "/robosuite/models/assets/" in theirs else root
        parts = [part for part in PurePosixPath(theirs).parts if part not in ("/", "..")]
        endings = (home.joinpath(*parts[first:]) for first in range(len(parts)))
        if (ours := next(filter(Path.is_file, endings), None)) is None:
            raise SweepgateError(
                f"teacher.source: a demonstration's model needs {theirs}, and {home} has no such "
                f"file; set benchmark.root to a whole copy of {SOURCE}"
            )
        asset.set("file", str(ours))
    return ElementTree.tostring(model, encoding="unicode")

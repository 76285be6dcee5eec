"""Objects with named parts, built in or from a user's MJCF. Reading one needs no simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sweepgate.base.digests import digest_file, digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import read_bytes
from sweepgate.benchmarks.skills import shapes
from sweepgate.benchmarks.skills.model import ObjectEntry

MAX_BYTES = 5_000_000
TURN = 0.3  # radians either way by which a start turns an object: left is then still left


@dataclass(frozen=True)
class Part:
    """A body, with the bodies below it that are no parts themselves."""

    joint: str | None = None  # "hinge" or "slide": that of the body, or of the nearest above it
    moved_by: str | None = None  # the body that has this joint


@dataclass(frozen=True)
class Object:
    parts: Mapping[str, Part]
    free: bool  # or fixed to the table
    radius: float
    digest: str
    turn: float = TURN
    generate: Callable[[shapes.Draw], Element] | None = None
    file: Path | None = None


def _generated(
    shape: Callable[[Element, shapes.Draw], None],
    parts: list[str],
    radius: float,
    free: bool = False,
    turn: float = TURN,
) -> Object:
    generate = partial(shapes.document, shape, free)
    extremes = [generate(min), generate(max)]
    digest = digest_of(turn, [ElementTree.tostring(each, "unicode") for each in extremes])
    return Object(_parts(generate(max), parts), free, radius, digest, turn, generate)


def built_in() -> dict[str, Object]:
    return {
        "bottle": _generated(shapes.bottle, ["cap", "body"], 0.03, free=True),
        "mug": _generated(shapes.mug, ["handle", "body"], 0.07, free=True, turn=1.3),
        "peg": _generated(shapes.peg, ["head", "tip"], 0.025, free=True),
        "holes": _generated(shapes.holes, ["red", "blue"], 0.085),
        "buttons": _generated(shapes.buttons, ["red", "green", "blue"], 0.105),
        "switches": _generated(shapes.switches, ["red", "blue"], 0.09),
        "dial": _generated(shapes.dial, ["knob"], 0.075),
        "slider": _generated(shapes.slider, ["tab"], 0.115),
    }


def read_object(entry: ObjectEntry, folder: Path) -> Object:
    path = (folder / Path(entry.file).expanduser()).absolute()
    try:
        mjcf = ElementTree.fromstring(read_bytes(path, MAX_BYTES))
        digest = digest_of(entry.parts, [digest_file(f) for f in (path, *_assets(mjcf, path))])
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise SweepgateError(f"{path} cannot be read: {error}") from error
    if mjcf.find(".//include") is not None:
        raise SweepgateError(f"{path} includes other files; save it from MuJoCo as one file")
    if mjcf.find("actuator/*") is not None:
        raise SweepgateError(f"{path} has actuators, but only the robot may act; remove them")
    roots = mjcf.findall("worldbody/body")
    if len(roots) != 1:
        raise SweepgateError(
            f"{path} has {len(roots)} bodies directly in <worldbody>; an object is one body, "
            "with its parts inside it"
        )
    free = "free" in _joints(roots[0])
    return Object(_parts(mjcf, entry.parts), free, entry.radius, digest, file=path)


def _parts(mjcf: Element, names: list[str]) -> dict[str, Part]:
    bodies = {body.attrib["name"]: body for body in mjcf.iterfind("worldbody//body[@name]")}
    parents = {child: parent for parent in mjcf.iter() for child in parent}
    parts = {}
    for name in names:
        if name not in bodies:
            raise SweepgateError(f"no body is named '{name}'; {nearest(name, bodies)}")
        body = bodies[name]
        while body in parents and not _joints(body):
            body = parents[body]
        joints = _joints(body)
        one_axis = joints in (["hinge"], ["slide"])
        parts[name] = Part(joints[0], body.get("name", name)) if one_axis else Part()
    return parts


def _joints(body: Element) -> list[str]:
    free = ["free"] * len(body.findall("freejoint"))
    return free + [joint.get("type", "hinge") for joint in body.findall("joint")]


def _assets(mjcf: Element, path: Path) -> list[Path]:
    """The meshes and textures, where MuJoCo will look for them."""
    folders = {key: value for each in mjcf.iter("compiler") for key, value in each.items()}
    files = []
    for asset in mjcf.iterfind("asset/*"):
        own = "texturedir" if asset.tag == "texture" else "meshdir"
        folder = path.parent / folders.get(own, folders.get("assetdir", ""))
        files += [folder / value for key, value in asset.items() if key.startswith("file")]
    return files

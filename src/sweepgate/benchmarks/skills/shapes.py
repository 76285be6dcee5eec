"""The built-in objects, as MJCF whose measures are drawn anew for each start.

Compiling a scene takes far longer than an episode, so a start only rewrites the positions of
bodies and the sizes and colours of geoms. That is sound because each geom is alone at the origin
of its own body, and the model is compiled with every geom at its largest: MuJoCo's bounding
volumes then still enclose it. So no geom's size may shrink as a drawn number grows.
"""

from collections.abc import Callable, Iterable
from math import cos, pi, sin, tan
from xml.etree.ElementTree import Element, SubElement

Draw = Callable[[float, float], float]  # a number between the two
Vector = tuple[float, ...]

COLOURS = {"red": (0.85, 0.1, 0.1), "green": (0.1, 0.65, 0.15), "blue": (0.1, 0.2, 0.9)}
GREY, DARK, YELLOW = (0.55, 0.56, 0.6), (0.15, 0.15, 0.17), (0.95, 0.75, 0.1)
BASE = 0.02  # the height of a fixture's base
CLEARANCE = 0.003  # on each side of the thickest peg in the narrowest hole
PEG_RADII = (0.011, 0.013)


def bottle(root: Element, draw: Draw) -> None:
    radius, height = draw(0.022, 0.028), draw(0.065, 0.1)
    cap_radius, cap_height = draw(0.011, 0.015), draw(0.016, 0.019)
    held = 0.008  # below the shoulder: any lower, and the palm would land on the cap
    body = _body(root, "body", (0, 0, height - held))
    _solid(body, "cylinder", (radius, height / 2), (0, 0, held - height / 2), _tint(draw))
    cap = _body(root, "cap", (0, 0, height + cap_height - 0.003))
    _solid(cap, "cylinder", (cap_radius, cap_height / 2), (0, 0, 0.003 - cap_height / 2), YELLOW)


def mug(root: Element, draw: Draw) -> None:
    radius, height, colour = draw(0.025, 0.03), draw(0.06, 0.08), _tint(draw)
    reach, held, staves = draw(0.03, 0.036), 0.015, 12
    body = _body(root, "body", (0, 0, height - held))
    _solid(body, "cylinder", (radius - 0.001, 0.004), (0, 0, held - height + 0.004), colour)
    for stave in range(staves):
        angle = 2 * pi * stave / staves
        size = (0.002, radius * tan(pi / staves), height / 2 - 0.001)
        place = ((radius - 0.002) * cos(angle), (radius - 0.002) * sin(angle), held - size[2])
        _solid(body, "box", size, place, colour).set("euler", _text((0, 0, angle)))
    handle = _body(root, "handle", (radius + reach - 0.01, 0, height - held))
    drop = height / 2
    for z in (0.003, 0.003 - drop):
        _solid(handle, "box", (reach / 2, 0.006, 0.004), (0.01 - reach / 2, 0, z), colour)
    _solid(handle, "box", (0.004, 0.006, drop / 2), (0.006, 0, 0.003 - drop / 2), colour)


def buttons(root: Element, draw: Draw) -> None:
    radius, spacing = draw(0.016, 0.021), draw(0.055, 0.065)
    _solid(root, "box", (0.035, spacing + 0.03, BASE / 2), (0, 0, BASE / 2), GREY)
    for name, y in _places(("red", "green", "blue"), spacing, draw):
        button = _body(root, name, (0, y, BASE + 0.015))
        # The spring is preloaded, so that a button rests against its stop.
        spring = {"stiffness": "100", "springref": "-0.004", "damping": "6"}
        _joint(button, "slide", (0, 0, -1), (0, 0.012), armature="0.2", **spring)
        _solid(button, "cylinder", (radius, 0.008), (0, 0, -0.008), COLOURS[name])


def switches(root: Element, draw: Draw) -> None:
    length, knob, spacing = draw(0.045, 0.06), draw(0.009, 0.012), draw(0.09, 0.11)
    _solid(root, "box", (0.035, spacing / 2 + 0.025, BASE / 2), (0, 0, BASE / 2), GREY)
    for name, y in _places(("red", "blue"), spacing, draw):
        _solid(root, "sphere", (0.012,), (0, y, BASE), DARK)
        lever = _body(root, f"{name}-lever", (0, y, BASE))
        _joint(lever, "hinge", (0, 1, 0), (-0.6, 0.6), **_resistance(0.03, 0.002))
        tip = _body(lever, name, (0, 0, length))
        _solid(tip, "cylinder", (0.004, length / 2), (0, 0, -length / 2), DARK)
        _solid(tip, "sphere", (knob,), (0, 0, 0), COLOURS[name])


def dial(root: Element, draw: Draw) -> None:
    radius, thickness, colour = draw(0.024, 0.034), draw(0.006, 0.009), _tint(draw)
    _solid(root, "box", (0.05, 0.05, BASE / 2), (0, 0, BASE / 2), GREY)
    knob = _body(root, "knob", (0, 0, BASE + 0.024))
    _joint(knob, "hinge", (0, 0, 1), (-pi, pi), **_resistance(0.02, 0.002))
    _solid(knob, "cylinder", (radius, 0.004), (0, 0, -0.02), DARK)
    _solid(knob, "box", (radius - 0.002, thickness, 0.012), (0, 0, -0.004), colour)


def slider(root: Element, draw: Draw) -> None:
    width, thickness, colour = draw(0.012, 0.018), draw(0.007, 0.011), _tint(draw)
    _solid(root, "box", (0.03, 0.11, BASE / 2), (0, 0, BASE / 2), GREY)
    _solid(root, "box", (0.004, 0.095, 0.001), (0, 0, BASE), DARK)
    tab = _body(root, "tab", (0, 0, BASE + 0.022))
    _joint(tab, "slide", (0, 1, 0), (-0.08, 0.08), **_resistance(1.0, 0.2))
    _solid(tab, "box", (width, thickness, 0.016), (0, 0, -0.006), colour)


def peg(root: Element, draw: Draw) -> None:
    radius, length, side = draw(*PEG_RADII), draw(0.05, 0.065), draw(0.013, 0.016)
    tip = _body(root, "tip", (0, 0, 0))
    _solid(tip, "cylinder", (radius, length / 2), (0, 0, length / 2), DARK)
    head = _body(root, "head", (0, 0, length + 0.012))
    _solid(head, "box", (side, side, 0.011), (0, 0, -0.001), YELLOW)


def holes(root: Element, draw: Draw) -> None:
    half = PEG_RADII[1] + draw(CLEARANCE, CLEARANCE + 0.001)
    height, spacing, wall = draw(0.035, 0.045), draw(0.08, 0.1), 0.006
    for name, y in _places(("red", "blue"), spacing, draw):
        hole, colour = _body(root, name, (0, y, height)), COLOURS[name]
        for side in (-half - wall, half + wall):
            _solid(hole, "box", (wall, half + 2 * wall, height / 2), (side, 0, -height / 2), colour)
            _solid(hole, "box", (half, wall, height / 2), (0, side, -height / 2), colour)


def document(shape: Callable[[Element, Draw], None], free: bool, draw: Draw) -> Element:
    """The MJCF of one object, which stands on the plane z = 0."""
    mujoco = Element("mujoco")
    SubElement(mujoco, "compiler", angle="radian")
    geom = SubElement(SubElement(mujoco, "default"), "geom", density="400", group="1")
    # Stiffer than MuJoCo's default, into which the fingers would sink by millimetres.
    geom.attrib |= {"solref": "0.01 1", "solimp": "0.99 0.999 0.001"}
    # MuJoCo would let a fixture's moving parts collide with its base.
    geom.set("conaffinity", "1" if free else "0")
    root = _body(SubElement(mujoco, "worldbody"), "root", (0, 0, 0))
    if free:
        SubElement(root, "freejoint", name="root")
    shape(root, draw)
    return mujoco


def _body(parent: Element, name: str, place: Vector) -> Element:
    return SubElement(parent, "body", name=name, pos=_text(place))


def _solid(parent: Element, kind: str, size: Vector, place: Vector, colour: Vector) -> Element:
    name = f"{parent.get('name')}-{len(parent)}"
    body = _body(parent, name, place)
    SubElement(body, "geom", name=name, type=kind, size=_text(size), rgba=_text((*colour, 1)))
    return body


def _joint(body: Element, kind: str, axis: Vector, limits: Vector, **dynamics: str) -> None:
    place = {"name": body.attrib["name"], "axis": _text(axis), "range": _text(limits)}
    SubElement(body, "joint", {"type": kind} | place | dynamics)


def _resistance(friction: float, inertia: float) -> dict[str, str]:
    """A joint that stays where it is put."""
    return {"frictionloss": str(friction), "damping": str(2 * friction), "armature": str(inertia)}


def _places(names: tuple[str, ...], spacing: float, draw: Draw) -> list[tuple[str, float]]:
    """A row in any order, so that a colour cannot be learnt as a place."""
    row = sorted(names, key=lambda _: draw(0, 1))
    return [(name, spacing * (row.index(name) - (len(row) - 1) / 2)) for name in names]


def _tint(draw: Draw) -> Vector:
    """A teal or violet, which no instruction names."""
    return draw(0.05, 0.5), draw(0.3, 0.55), draw(0.5, 0.7)


def _text(numbers: Iterable[float]) -> str:
    return " ".join(map(str, numbers))

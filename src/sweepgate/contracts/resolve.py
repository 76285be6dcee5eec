"""Resolving a contract against a benchmark, before any simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sweepgate.base.errors import nearest
from sweepgate.contracts.actions import action_transforms
from sweepgate.contracts.adapter import Adapter, Plan
from sweepgate.contracts.images import image_transforms
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import ActionSpace, Conventions, View
from sweepgate.contracts.presets import PRESETS
from sweepgate.contracts.rotations import WIDTHS
from sweepgate.contracts.state import state_transforms
from sweepgate.contracts.transform import Feature
from sweepgate.contracts.vocabulary import Action, RotationPart

__all__ = ["Adapter", "Resolution", "resolve"]


@dataclass(frozen=True)
class Resolution:
    status: Literal["direct", "adapted", "refused"]
    view: View
    transforms: tuple[str, ...] = ()  # in words, for the record
    reasons: tuple[str, ...] = ()  # why it is refused
    max_steps: int | None = None
    every_step: bool = False  # the adapter keeps a history, so it must see each step's observation
    notes: tuple[str, ...] = ()  # where a preset comes from, and its limits
    plan: Plan = field(default_factory=Plan)

    def adapter(self) -> Adapter:
        return Adapter(self.plan)


def resolve(
    contract: Contract | None, conventions: Conventions, cameras: Sequence[str] | None
) -> Resolution:
    """`cameras` is the campaign's `benchmark.cameras`."""
    contract = contract or Contract()
    reasons = (
        *_camera_faults(contract, conventions, cameras),
        *_frame_faults(contract, conventions),
        *_action_faults(contract.action or Action(), conventions.actions),
    )
    if reasons:
        return Resolution("refused", View(), reasons=reasons, notes=_notes(contract))
    plan = _plan(contract, conventions)
    words = tuple(_words(plan))
    return Resolution(
        "adapted" if words else "direct",
        _view(contract, conventions, cameras),
        transforms=words,
        max_steps=contract.max_steps,
        every_step=any((feature.history or 1) > 1 for feature in plan.features),
        notes=_notes(contract),
        plan=plan,
    )


def _camera_faults(
    contract: Contract, conventions: Conventions, cameras: Sequence[str] | None
) -> Iterator[str]:
    known = conventions.cameras
    for name in cameras or ():
        if name not in known:
            yield f"benchmark.cameras: there is no camera {name!r}: {nearest(name, known)}"
    first_use: dict[str, tuple[str, int]] = {}
    for key, image in (contract.images or {}).items():
        name = image.camera
        if name not in known:
            yield f"images.{key}: the benchmark has no camera {name!r}: {nearest(name, known)}"
            continue
        if cameras is not None and name not in cameras:
            yield (
                f"images.{key}: benchmark.cameras leaves out {name!r}, so it is not rendered: "
                f"write cameras: [{', '.join([*cameras, name])}]"
            )
        if image.depth and known[name].depth_key is None:
            yield f"images.{key}: the camera {name!r} gives no depth: remove this entry"
        side = image.render or known[name].size
        other, other_side = first_use.setdefault(name, (key, side))
        if side != other_side:
            yield (
                f"images.{key}: {name!r} is rendered at {side} here and at {other_side} for "
                f"images.{other}, but a camera draws one frame: give both the same 'render', "
                "and use 'size' for what the policy gets"
            )


def _frame_faults(contract: Contract, conventions: Conventions) -> Iterator[str]:
    frames = [
        (f"state.{key}", part.frame)
        for key, vector in (contract.state or {}).items()
        for part in vector.parts
        if isinstance(part, RotationPart)
    ]
    for where, frame in [*frames, ("action", (contract.action or Action()).frame)]:
        if frame == "grip_site" and conventions.hand_to_grip_site is None:
            yield f"{where}: the benchmark has no grip_site frame, only one: write frame: hand"


def _action_faults(action: Action, space: ActionSpace) -> Iterator[str]:
    if action.mode == "absolute" and not space.absolute:
        yield "action: the benchmark takes displacements only: write mode: relative"
    if not space.turns and (action.rotation or (action.scale and action.scale.rotation)):
        yield "action: the benchmark's hand does not turn: remove 'rotation'"


def _view(contract: Contract, conventions: Conventions, cameras: Sequence[str] | None) -> View:
    images = (contract.images or {}).values()
    known = conventions.cameras
    sizes = {image.camera: image.render or known[image.camera].size for image in images}
    depth = frozenset(image.camera for image in images if image.depth)
    if not contract.keeps_native_keys:
        return View(sizes, depth)
    names = conventions.default_cameras if cameras is None else cameras
    return View({name: known[name].size for name in names} | sizes, depth or None)


def _plan(contract: Contract, conventions: Conventions) -> Plan:
    nested = {
        "/".join(path): path
        for camera in conventions.cameras.values()
        for path in (camera.key, camera.depth_key)
        if path and contract.native_keys
    }
    features = [
        Feature(
            nested.get(key, (key,)),
            image_transforms(image, conventions.cameras[image.camera]),
            image.history,
        )
        for key, image in (contract.images or {}).items()
    ] + [
        Feature((key,), state_transforms(vector, conventions), vector.history)
        for key, vector in (contract.state or {}).items()
    ]
    action, space = contract.action or Action(), conventions.actions
    return Plan(
        tuple(features),
        contract.keeps_native_keys,
        contract.instruction,
        contract.action,
        space.dim - WIDTHS[space.rotation] + WIDTHS[action.rotation or space.rotation],
        action_transforms(action, conventions),
    )


def _words(plan: Plan) -> Iterator[str]:
    for feature in plan.features:
        yield from (f"{feature.key}: {word}" for word in feature.words)
    if not (plan.native_keys or plan.features):
        yield "observation: the instruction alone"
    if plan.instruction != "instruction":
        yield f"{plan.instruction}: the instruction"
    if plan.action and plan.action.keys:
        yield f"action: join {', '.join(plan.action.keys)}"
    if plan.action and plan.action.mode == "absolute":
        yield "action: executed as target poses"
    yield from (f"action: {transform}" for transform in plan.action_transforms)


def _notes(contract: Contract) -> tuple[str, ...]:
    if contract.origin is None:
        return ()
    preset = PRESETS[contract.origin]
    source = (
        f"The preset {contract.origin} was read from {preset.source}. "
        "It has not yet run with the authors' weights."
    )
    return (source, preset.caveat) if preset.caveat else (source,)

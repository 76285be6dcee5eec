"""Resolving a contract against a benchmark, before any simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sweepgate.base.errors import nearest
from sweepgate.contracts.actions import action_faults, action_transforms, widths
from sweepgate.contracts.adapter import Adapter, Plan
from sweepgate.contracts.images import image_transforms, in_words, rendered_size
from sweepgate.contracts.model import Contract, Limits
from sweepgate.contracts.native import Conventions, Size, View
from sweepgate.contracts.presets import PRESETS
from sweepgate.contracts.state import arm_of, state_transforms
from sweepgate.contracts.transform import Feature
from sweepgate.contracts.vocabulary import Action, RotationPart

__all__ = ["Adapter", "Resolution", "resolve"]


@dataclass(frozen=True)
class Resolution:
    status: Literal["direct", "adapted", "refused"]
    view: View
    transforms: tuple[str, ...] = ()  # in words, for the record
    reasons: tuple[str, ...] = ()  # why it is refused
    max_steps: Limits = None
    history: int = 1  # the adapter must see the observations of so many steps up to each query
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
        *_state_faults(contract, conventions),
        *action_faults(contract.action or Action(), conventions),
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
        history=max((feature.history or 1 for feature in plan.features), default=1),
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
    first_use: dict[str, tuple[str, Size]] = {}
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
        side = rendered_size(image, known[name])
        if not known[name].can_draw(side):
            yield (
                f"images.{key}: {name!r} draws only {known[name].draws}, by default "
                f"{in_words(known[name].size)}: write 'size' in the place of 'render'"
            )
        other, other_side = first_use.setdefault(name, (key, side))
        if side != other_side:
            yield (
                f"images.{key}: {name!r} is rendered at {side} here and at {other_side} for "
                f"images.{other}, but a camera draws one frame: give both the same 'render', "
                "and use 'size' for what the policy gets"
            )


def _state_faults(contract: Contract, conventions: Conventions) -> Iterator[str]:
    arms = conventions.arms
    for key, vector in (contract.state or {}).items():
        for arm in dict.fromkeys(map(arm_of, vector.parts)):
            if arm is None or arm in arms:
                continue
            if not arms:
                advice = "the benchmark describes no arm: name its own keys, as in {key: NAME}"
            elif "" in arms:
                advice = "the robot has one arm: remove 'arm'"
            else:
                advice = (
                    f"the robot's arms are {' and '.join(arms)}: name one in each part, as in "
                    f"{{part: joints, arm: {next(iter(arms))}}}"
                )
            yield f"state.{key}: {advice}"
        frames = {part.frame for part in vector.parts if isinstance(part, RotationPart)}
        if "grip_site" in frames and conventions.hand_to_grip_site is None:
            yield f"state.{key}: the benchmark has no grip_site frame, only one: write frame: hand"


def _view(contract: Contract, conventions: Conventions, cameras: Sequence[str] | None) -> View:
    images = (contract.images or {}).values()
    known = conventions.cameras
    sizes = {image.camera: rendered_size(image, known[image.camera]) for image in images}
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
        widths(action, space),
        action_transforms(action, conventions),
        poses=action.mode == "absolute" and space.absolute,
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
    if plan.poses:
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

"""A scene as a robosuite environment. Call `import_robosuite` before importing this."""

from collections.abc import Callable
from functools import partial
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np
from robosuite.environments.manipulation.single_arm_env import SingleArmEnv
from robosuite.models.arenas import TableArena
from robosuite.models.tasks import ManipulationTask
from robosuite.utils.binding_utils import MjSim
from robosuite.utils.observables import Observable, sensor

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.skills.model import key_of
from sweepgate.benchmarks.skills.objects import Object
from sweepgate.benchmarks.skills.tasks import SCATTER, Scene
from sweepgate.contracts.native import Array

TABLE_SIZE, TABLE_TOP = (0.8, 0.8, 0.05), (0.0, 0.0, 0.8)  # as in robosuite's Lift
# A finger's contact comes and goes by micrometres while it holds a part. Within this many metres
# MuJoCo lists a contact all the same, and gives it no force.
TOUCH = 0.0005
JOINT_TYPES = {"hinge": mujoco.mjtJoint.mjJNT_HINGE, "slide": mujoco.mjtJoint.mjJNT_SLIDE}


class SkillsEnv(SingleArmEnv):
    """It has no task: a `Judge` follows one. In the model, a part's body is `object.part`."""

    def __init__(self, scene: Scene, **settings: Any) -> None:
        self.scene = scene
        self.roots: dict[str, str] = {}  # by object: the body that a start places
        self.joints: dict[str, int] = {}  # by part
        super().__init__(robots="Panda", **settings)

    def reward(self, action: Any = None) -> float:
        return 0.0

    @property
    def fixtures(self) -> list[str]:
        return [self.roots[name] for name, thing in self.scene.objects.items() if not thing.free]

    def _load_model(self) -> None:
        super()._load_model()
        robot = self.robots[0].robot_model
        robot.set_base_xpos(robot.base_xpos_offset["table"](TABLE_SIZE[0]))
        arena = TableArena(table_full_size=TABLE_SIZE, table_offset=TABLE_TOP)
        arena.set_origin([0, 0, 0])
        self.model = ManipulationTask(mujoco_arena=arena, mujoco_robots=[robot])

    def _initialize_sim(self, xml_string: str | None = None) -> None:
        """MuJoCo attaches an object with its own defaults, units and assets; robosuite cannot."""
        world = mujoco.MjSpec.from_string(self.model.get_xml())
        # With one contact point to a pair of geoms, a cylinder never comes to rest on the table.
        world.option.enableflags |= mujoco.mjtEnableBit.mjENBL_MULTICCD
        for name in self.robots[0].gripper.contact_geoms:
            world.geom(name).margin = world.geom(name).gap = TOUCH
        for name, thing in self.scene.objects.items():
            spec = _spec(thing)
            root = spec.worldbody.first_body()
            root.name = root.name or "root"
            self.roots[name] = world.worldbody.add_frame().attach_body(root, f"{name}.", "").name
        model = world.compile()
        self._as_drawn = {
            root: (model.body(root).pos.copy(), model.body(root).quat.copy())
            for root in self.roots.values()
        }
        for name, part in self.scene.parts.items():
            if part.joint is not None:
                self.joints[name] = _joint_above(model, name, part.joint)
        self.sim = MjSim(model)
        self.sim.forward()
        self.initialize_time(self.control_freq)

    def _reset_internal(self) -> None:
        if not self.deterministic_reset:
            for name, thing in self.scene.objects.items():
                if thing.generate is not None:
                    self._reshape(name, thing.generate(np.random.uniform))
                self._place(name, thing)
        super()._reset_internal()

    def _reshape(self, name: str, mjcf: ElementTree.Element) -> None:
        model = self.sim.model._model
        for body in mjcf.iterfind("worldbody//body"):
            model.body(f"{name}.{body.get('name')}").pos = _numbers(body, "pos")
        for geom in mjcf.iterfind("worldbody//geom"):
            ours, size = model.geom(f"{name}.{geom.get('name')}"), _numbers(geom, "size")
            ours.size[: len(size)], ours.rgba = size, _numbers(geom, "rgba")

    def _place(self, name: str, thing: Object) -> None:
        model, root = self.sim.model._model, self.roots[name]
        distance, bearing = SCATTER * np.sqrt(np.random.uniform()), np.random.uniform(0, 2 * np.pi)
        offset = self.scene.places[name] + distance * np.array([np.cos(bearing), np.sin(bearing)])
        half = np.random.uniform(-thing.turn, thing.turn) / 2
        frame = np.add(TABLE_TOP, [*offset, 0]), np.array([np.cos(half), 0, 0, np.sin(half)])
        body = model.body(root)
        position, quaternion = body.pos, body.quat
        if thing.free:
            pose = self.sim.data._data.joint(body.jntadr[0]).qpos
            position, quaternion = pose[:3], pose[3:]
        mujoco.mju_mulPose(position, quaternion, *frame, *self._as_drawn[root])

    def _setup_observables(self) -> Any:
        observables = super()._setup_observables()
        model, data = self.sim.model._model, self.sim.data._data

        def add(part: str, reading: str, read: Callable[[], Any]) -> None:
            key = key_of(part, reading)
            sense = sensor(modality="object")(lambda cache: read())
            observables[key] = Observable(key, sense, sampling_rate=self.control_freq)

        for part in self.scene.parts:
            body = data.body(part)
            add(part, "pos", body.xpos.copy)
            add(part, "quat", partial(body.xquat.take, [1, 2, 3, 0]))
            if part in self.joints:
                joint = data.joint(self.joints[part])
                add(part, "joint", joint.qpos.copy)
                add(part, "range", model.jnt_range[joint.id].copy)
                add(part, "axis", joint.xaxis.copy)
                add(part, "pivot", joint.xanchor.copy)
        return observables


def _spec(thing: Object) -> Any:
    if thing.generate is not None:
        return mujoco.MjSpec.from_string(ElementTree.tostring(thing.generate(max), "unicode"))
    try:
        spec = mujoco.MjSpec.from_file(str(thing.file))
        spec.compile()
    except ValueError as error:
        raise SweepgateError(f"MuJoCo cannot load {thing.file}: {str(error).strip()}") from error
    # robosuite hides group 0, taking it for collision shapes that have visual ones beside them.
    if not any(geom.group in (1, 2) for geom in spec.geoms):
        for geom in spec.geoms:
            geom.group = geom.group or 1
    return spec


def _joint_above(model: Any, part: str, expected: str) -> int:
    joint = int(model.body_jntadr[model.body(part).weldid[0]])
    if model.jnt_type[joint] != JOINT_TYPES[expected]:
        raise SweepgateError(
            f"the joint of '{part}' takes its type from a <default>; write it on the joint itself"
        )
    return joint


def _numbers(element: ElementTree.Element, key: str) -> Array:
    return np.array(element.attrib[key].split(), dtype=float)

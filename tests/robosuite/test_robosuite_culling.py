"""Frames without the meshes that are out of view, against MuJoCo's own."""

from contextlib import contextmanager

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks._mujoco.culling import HIDDEN_GROUP, Culler
from sweepgate.benchmarks._mujoco.stack import start_renderer

pytestmark = pytest.mark.slow

SCENE = """
<mujoco>
  <asset>
    <mesh name="shard" vertex="0 0 0  .5 0 0  0 .1 0  0 0 .2"/>
    <material name="mirror" reflectance=".8"/>
  </asset>
  <worldbody>
    <light pos="0 0 5" dir="0 0 -1" castshadow="{shadow}"/>
    <camera name="eye" fovy="40"/>
    <geom group="1" {ground}/>
    {shards}
  </worldbody>
</mujoco>
"""
GROUNDS = {
    "matt": 'type="plane" size="3 3 .1"',
    "reflecting plane": 'type="plane" size="3 3 .1" material="mirror"',
    "reflecting box": 'type="box" size=".6 .3 .3" euler="10 5 30" material="mirror"',
}


@contextmanager
def scene(ground, shadow="false"):
    start_renderer("auto")
    from OpenGL import GL
    from robosuite.utils.binding_utils import MjRenderContextOffscreen, MjSim

    places = np.random.default_rng(0).uniform((-1, -1, 0.4), (1, 1, 2), (30, 3))
    shards = "".join(
        f'<geom group="1" type="mesh" mesh="shard" pos="{x} {y} {z}" euler="{90 * x} {90 * y} 0"/>'
        for x, y, z in places
    )
    sim = MjSim.from_xml_string(SCENE.format(ground=ground, shadow=shadow, shards=shards))
    drawn = MjRenderContextOffscreen(sim, device_id=-1).scn  # only `sim` may keep the context
    try:
        if b"pipe" not in GL.glGetString(GL.GL_RENDERER):
            pytest.skip("a GPU draws everything")
        yield sim, Culler(sim.model._model, sim.data._data, drawn)
    finally:
        sim.free()


def hidden_in_equal_frames(sim, culler, views):
    model, random, hidden = sim.model._model, np.random.default_rng(1), []
    for _ in range(views):
        eye = random.uniform((-1.5, -1.5, 0.2), (1.5, 1.5, 2))
        turn, _ = Rotation.align_vectors(eye - random.normal(0, 0.6, 3), (0, 0, 1))
        model.cam_pos[0], model.cam_quat[0] = eye, turn.as_quat(scalar_first=True)
        sim.forward()
        stock = sim.render(48, 48, camera_name="eye", depth=True)
        with culler.for_camera(0):
            hidden.append((model.geom_group == HIDDEN_GROUP).sum())
            culled = sim.render(48, 48, camera_name="eye", depth=True)
        np.testing.assert_equal(culled, stock)
        assert (model.geom_group == 1).all()
    return np.mean(hidden)


@pytest.mark.parametrize("ground", GROUNDS)
def test_most_meshes_are_left_out_and_no_bit_changes(ground):
    with scene(GROUNDS[ground]) as (sim, culler):
        assert hidden_in_equal_frames(sim, culler, views=40) > 15


def test_nothing_is_left_out_where_it_could_cast_a_shadow():
    with scene(GROUNDS["matt"], shadow="true") as (sim, culler):
        assert hidden_in_equal_frames(sim, culler, views=2) == 0

<!-- As people write them: degrees, defaults, a mesh, unnamed geoms, a handle without a joint. -->
<mujoco>
  <compiler meshdir="meshes"/>
  <default>
    <geom rgba="0.6 0.4 0.2 1"/>
    <joint damping="0.05" frictionloss="0.05" armature="0.002"/>
  </default>
  <asset>
    <mesh name="base" file="base.obj" scale="0.06 0.06 0.02"/>
  </asset>
  <worldbody>
    <body>
      <geom type="mesh" mesh="base"/>
      <body name="lid" pos="0 -0.04 0.03">
        <joint axis="0 0 1" range="-80 80"/>
        <geom type="box" size="0.02 0.05 0.004" pos="0 0.04 0"/>
        <body name="handle" pos="0 0.07 0.025">
          <geom type="box" size="0.012 0.007 0.014" pos="0 0 -0.007" rgba="0.1 0.1 0.1 1"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>

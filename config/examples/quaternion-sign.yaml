# A convention bug: the quaternion is "tidied" to w >= 0 before it becomes an axis-angle.
# The rotation is the same, but past an angle of pi the numbers jump to the other branch.
# Lift works at pi and sinks; Door only starts there. The `contract` gate blocks,
# and prints the line that mends it. To see the wrong score, add: gates: {waive: {contract: why}}
campaign: quaternion-sign
benchmark: {name: robosuite, suites: [Lift, Door], sequences: 20, cameras: [], max_steps: 100}
teacher: {source: scripted}
checkpoints:
  axis-angle:
    policy: sweepgate.demo.conventions:load_axis_angle
    contract:
      native_keys: true
      state:
        wrist: [{eef_rotation: axis_angle, sign: w_positive}]
sweep: {gpus: 0}

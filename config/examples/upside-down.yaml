# A convention bug: the policy was trained on robosuite's raw frames, which are upside down, and
# is served upright ones. The `contract` gate blocks, and prints the line that mends it.
# To see the wrong score, add: gates: {waive: {contract: why}}
campaign: upside-down
benchmark: {name: robosuite, suites: [Lift], sequences: 20, max_steps: 40}
teacher: {source: scripted}
checkpoints:
  step-6000:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-6000.npz
    contract:
      images:
        image: {camera: agentview, orientation: flip_vertical}
      state:
        state: [eef_position, {eef_rotation: quaternion}, gripper_joints]
sweep: {gpus: 0}

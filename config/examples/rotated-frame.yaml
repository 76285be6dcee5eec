# A convention bug: the policy reads the controller's grip site and is served the hand, which is
# 90 degrees from it. A cube looks the same after a quarter turn, so only Door sinks. The
# `contract` gate blocks, and prints the line that mends it.
# To see the wrong score, add: gates: {waive: {contract: why}}
campaign: rotated-frame
benchmark: {name: robosuite, suites: [Lift, Door], sequences: 20, cameras: [], max_steps: 100}
teacher: {source: scripted}
checkpoints:
  grip-site:
    policy: sweepgate.demo.conventions:load_grip_site
    contract:
      native_keys: true
      state:
        wrist: [{eef_rotation: 6d_columns, frame: hand}]
sweep: {gpus: 0}

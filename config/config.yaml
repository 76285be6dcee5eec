# The demo: a small vision policy at three stages of its training, on robosuite's Lift.
# docs/reference/config.md lists every key.
campaign: demo                  # results go to results/demo/
benchmark:
  name: robosuite
  suites: [Lift]
  sequences: 20                 # the first 20 starts
  cameras: [agentview]
teacher:                        # actions known to solve the task; the gates replay them
  source: package://robosuite/models/assets/demonstrations/lift/demo.hdf5   # teleoperated
  episodes: 1                   # of 480 steps; by default, the gates replay up to 4
  export: {horizon: full}       # how much of each episode training keeps
seeds: [0]                      # this policy is deterministic, so more would only repeat it
checkpoints:
  step-30:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-30.npz
    contract: &short {max_steps: 40}    # this policy lifts the cube within 40 steps, or not at all
  step-200:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-200.npz
    contract: *short
  step-6000:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-6000.npz
    contract: *short
    expect: 0.8                 # the smoke gate blocks if its episodes reject this rate
  # mine:                       # `sweepgate init` writes a policy.py to start from
  #   policy: policy.py:load
sweep: {gpus: 1}                # `goal: best` would stop the weaker checkpoints early

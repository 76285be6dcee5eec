# Blocked: training kept the first 8 steps of each teacher episode, and the cube has not moved by
# then. With `horizon: full` the same teacher passes.
campaign: short-export
benchmark: {name: robosuite, suites: [Lift], sequences: 10, max_steps: 40}
teacher:
  source: scripted
  export: {horizon: 8}
checkpoints:
  step-6000:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-6000.npz

# One checkpoint under two contracts. Both play the same starts, so comparisons.parquet holds the
# paired effect of the render size. `sweepgate diff` on this file shows what the two are served.
campaign: render-size
benchmark: {name: robosuite, suites: [Lift], sequences: 20, max_steps: 40}
teacher: {source: scripted}
checkpoints:
  render-84:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-6000.npz
    contract:
      native_keys: true
      images:
        agentview_image: {camera: agentview, render: 84}
  render-32:
    policy: sweepgate.demo.policy:load
    weights: package://sweepgate/demo/weights/step-6000.npz
    contract:
      native_keys: true
      images:
        agentview_image: {camera: agentview, render: 32, size: 84}
sweep: {gpus: 0}

# CALVIN's official 1,000 sequences in scene D, played by the scripted teacher, which needs no
# cameras. Needs a CALVIN checkout at $CALVIN_ROOT. For your model, see docs/benchmarks/calvin.md.
campaign: calvin
benchmark: {name: calvin, suites: [D], cameras: []}
teacher:
  source: scripted
  export: {horizon: full}
checkpoints:
  scripted: {policy: scripted}
sweep: {gpus: 0}

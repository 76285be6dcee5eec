campaign: metaworld
benchmark:
  name: metaworld
  suites: [drawer-open-v3]
  sequences: 10
  cameras: []
teacher: {source: scripted, export: {horizon: full}}
checkpoints:
  scripted: {policy: scripted}

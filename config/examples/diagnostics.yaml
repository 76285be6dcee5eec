# Why does a policy fail? Each start is also played under three camera moves, three lights and a
# changed instruction. The scripted teacher reads no frame, so its curves are flat and it gets no
# diagnosis: put your own checkpoint beside it.
campaign: diagnostics
benchmark: {name: skills, suites: [grasp_cap, peg_in_hole], sequences: 10}
teacher: {source: scripted}
diagnostics: [stages, camera, lighting, instruction]
checkpoints:
  teacher: {policy: scripted}

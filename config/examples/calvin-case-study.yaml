# Blocked: the three findings of docs/methods/case-study.md. Needs a CALVIN checkout at $CALVIN_ROOT.
campaign: calvin-case-study
benchmark: {name: calvin, suites: [D], cameras: []}
teacher:
  source: scripted
  export: {horizon: 8}
  tasks: [open_drawer, move_slider_left, turn_on_led, lift_red_block_table]
  episodes: 4
checkpoints:
  scripted: {policy: scripted}

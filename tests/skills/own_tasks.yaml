objects:
  chest: {file: chest.xml, parts: [lid, handle], radius: 0.09}
tasks:
  open_chest:
    instruction: press the green button twice, then swing the lid open by its handle
    scene: {chest: [0, 0.13], buttons: [0, -0.13]}
    stages:
      once: {skill: press-part, part: buttons.green}
      twice: {skill: press-part, part: buttons.green}
      open: {skill: rotate-along, part: chest.handle, direction: forward, degrees: 40}
  set_controls:
    instruction: flip the red switch back, move the slider left and right, then lift the peg
    scene: {switches: [-0.1, -0.14], slider: [0.05, 0.1], peg: [-0.16, 0.13]}
    stages:
      flip: {skill: toggle-part, part: switches.red, direction: back}
      out: {skill: slide-along, part: slider.tab, direction: left, distance: 0.03, after: []}
      home: {skill: slide-along, part: slider.tab, direction: right, distance: 0.03}
      lift: {skill: grasp-part, part: peg.head, lift: 0.03, after: [flip, home]}

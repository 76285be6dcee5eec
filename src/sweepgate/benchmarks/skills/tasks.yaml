# The built-in tasks. A file of your own, named in benchmark.options.tasks, has the same form.
tasks:
  grasp_cap:
    instruction: lift the bottle by its cap
    scene: {bottle: [0, 0]}
    stages:
      grasp: {skill: grasp-part, part: bottle.cap, lift: 0.04}
    changed: grasp_body
  grasp_body:
    instruction: lift the bottle by its body
    scene: {bottle: [0, 0]}
    stages:
      grasp: {skill: grasp-part, part: bottle.body, lift: 0.04}
    changed: grasp_cap

  grasp_handle:
    instruction: lift the mug by its handle
    scene: {mug: [0, 0]}
    stages:
      grasp: {skill: grasp-part, part: mug.handle, lift: 0.04}
    changed: grasp_mug_body
  grasp_mug_body:
    instruction: lift the mug by its body
    scene: {mug: [0, 0]}
    stages:
      grasp: {skill: grasp-part, part: mug.body, lift: 0.04}
    changed: grasp_handle

  press_red:
    instruction: press the red button
    scene: {buttons: [0, 0]}
    stages:
      press: {skill: press-part, part: buttons.red}
    changed: press_blue
  press_blue:
    instruction: press the blue button
    scene: {buttons: [0, 0]}
    stages:
      press: {skill: press-part, part: buttons.blue}
    changed: press_red

  toggle_red:
    instruction: flip the red switch forward
    scene: {switches: [0, 0]}
    stages:
      toggle: {skill: toggle-part, part: switches.red, direction: forward}
    changed: toggle_blue
  toggle_blue:
    instruction: flip the blue switch forward
    scene: {switches: [0, 0]}
    stages:
      toggle: {skill: toggle-part, part: switches.blue, direction: forward}
    changed: toggle_red

  rotate_clockwise:
    instruction: turn the knob clockwise
    scene: {dial: [0, 0]}
    stages:
      rotate: {skill: rotate-along, part: dial.knob, direction: clockwise, degrees: 60}
    changed: rotate_anticlockwise
  rotate_anticlockwise:
    instruction: turn the knob anticlockwise
    scene: {dial: [0, 0]}
    stages:
      rotate: {skill: rotate-along, part: dial.knob, direction: anticlockwise, degrees: 60}
    changed: rotate_clockwise

  slide_left:
    instruction: move the slider to the left
    scene: {slider: [0, 0]}
    stages:
      slide: {skill: slide-along, part: slider.tab, direction: left, distance: 0.05}
    changed: slide_right
  slide_right:
    instruction: move the slider to the right
    scene: {slider: [0, 0]}
    stages:
      slide: {skill: slide-along, part: slider.tab, direction: right, distance: 0.05}
    changed: slide_left

  align_red:
    instruction: hold the peg over the red hole
    scene: {peg: [0, -0.11], holes: [0, 0.07]}
    stages:
      grasp: {skill: grasp-part, part: peg.head}
      align: {skill: align, part: peg.tip, target: holes.red}
    changed: align_blue
  align_blue:
    instruction: hold the peg over the blue hole
    scene: {peg: [0, -0.11], holes: [0, 0.07]}
    stages:
      grasp: {skill: grasp-part, part: peg.head}
      align: {skill: align, part: peg.tip, target: holes.blue}
    changed: align_red

  peg_in_hole:
    instruction: put the peg in the red hole
    scene: {peg: [0, -0.11], holes: [0, 0.07]}
    stages:
      grasp: {skill: grasp-part, part: peg.head}
      align: {skill: align, part: peg.tip, target: holes.red}
      insert: {skill: insert, part: peg.tip, target: holes.red, depth: 0.025}
    changed: peg_in_blue_hole
  peg_in_blue_hole:
    instruction: put the peg in the blue hole
    scene: {peg: [0, -0.11], holes: [0, 0.07]}
    stages:
      grasp: {skill: grasp-part, part: peg.head}
      align: {skill: align, part: peg.tip, target: holes.blue}
      insert: {skill: insert, part: peg.tip, target: holes.blue, depth: 0.025}
    changed: peg_in_hole

  press_red_then_blue:
    instruction: press the red button, then the blue one
    scene: {buttons: [0, 0]}
    stages:
      first: {skill: press-part, part: buttons.red}
      second: {skill: press-part, part: buttons.blue}
    changed: press_blue_then_red
  press_blue_then_red:
    instruction: press the blue button, then the red one
    scene: {buttons: [0, 0]}
    stages:
      first: {skill: press-part, part: buttons.blue}
      second: {skill: press-part, part: buttons.red}
    changed: press_red_then_blue

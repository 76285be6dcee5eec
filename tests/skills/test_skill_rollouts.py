"""The predicates and the teacher, on real rollouts."""

import numpy as np
import pytest
from campaigns import new_run, run_fidelity_gate
from skill_tasks import own_tasks, skills

from sweepgate.base.digests import digest_arrays
from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import leaves
from sweepgate.benchmarks._mujoco.motion import CLOSE, Hand, pointing_down
from sweepgate.contracts.native import View
from sweepgate.gates import FIDELITY_GATES, verdicts

pytestmark = pytest.mark.slow

BENCHMARK = skills(sequences=1)
STARTS = {sequence.suite: sequence for sequence in BENCHMARK.sequences()}
STEPS = 80  # more than the teacher takes for any built-in task
NOTHING = np.zeros(7)


@pytest.fixture(scope="module")
def simulator():
    simulator = BENCHMARK.simulator(View())
    yield simulator
    simulator.close()


def teach(simulator, instruction, steps=STEPS, benchmark=BENCHMARK, shifts=(), until=None):
    """`shifts` makes the teacher misjudge where parts are."""
    teacher = benchmark.teacher()
    for _ in range(steps):
        observation = simulator.observe()
        observation["instruction"] = instruction
        for key, shift in dict(shifts).items():
            observation[key] += shift
        simulator.step(teacher.act(observation))
        if (until or simulator.succeeded)():
            break
    return simulator.progress()


def told(suite):
    return STARTS[suite].subtasks[0].instruction


@pytest.mark.parametrize("suite", STARTS)
def test_doing_the_old_task_is_coarse_but_not_fine_success(simulator, suite):
    """The wrong part, direction or order, by a teacher that so shows that it solves its task."""
    simulator.reset(BENCHMARK.change_instruction(STARTS[suite]))
    progress = teach(simulator, told(suite), until=lambda: simulator.progress().old_task)
    assert progress.old_task and progress.coarse
    assert not simulator.succeeded()
    assert simulator.effect() > 0.005


@pytest.mark.parametrize("suite", list(STARTS)[:-4:2])
def test_the_changed_task_is_solved_by_the_teacher_and_not_by_waiting(simulator, suite):
    changed = BENCHMARK.change_instruction(STARTS[suite])
    simulator.reset(changed)
    for _ in range(10):
        simulator.step(NOTHING)
    idle = simulator.progress()
    assert not (idle.coarse or any(idle.stages.values())) and simulator.effect() < 0.001
    progress = teach(simulator, changed.subtasks[0].instruction)
    assert simulator.succeeded() and progress.coarse and not progress.old_task


@pytest.mark.parametrize(
    ("shifts", "reached"),
    [
        ({"peg_head_pos": [0, 0, 0.1]}, []),
        ({"holes_red_pos": [0.05, 0, 0]}, ["grasp"]),
        ({"holes_red_pos": [0, 0, 0.015]}, ["grasp", "align"]),
    ],
)
def test_the_stages_show_where_it_stopped(simulator, shifts, reached):
    simulator.reset(STARTS["peg_in_hole"])
    stages = teach(simulator, told("peg_in_hole"), shifts=shifts).stages
    assert list(stages) == ["grasp", "align", "insert"]
    assert [name for name in stages if stages[name]] == reached
    assert not simulator.succeeded()


def test_a_peg_that_falls_into_its_hole_was_not_inserted(simulator):
    simulator.reset(STARTS["peg_in_hole"])
    teach(simulator, told("align_red"), 60)
    simulator.env.sim.data.get_joint_qpos("peg.root")[:] = [
        *simulator.observe()["holes_red_pos"] - [0, 0, 0.005],
        *(1, 0, 0, 0),
    ]
    simulator.env.sim.data.qpos[7:9] = 0.04, -0.04
    for _ in range(8):
        simulator.step(np.array([0, 0, 0.5, 0, 0, 0, -1]))
    observation = simulator.observe()
    assert observation["holes_red_pos"][2] - observation["peg_tip_pos"][2] > 0.03
    assert simulator.progress().stages == {"grasp": True, "align": True, "insert": False}


def test_trying_one_button_after_another_is_no_success(simulator):
    simulator.reset(STARTS["press_red"])
    progress = teach(simulator, told("press_blue_then_red"))
    assert progress.coarse and not simulator.succeeded()
    simulator.reset(STARTS["press_red"])
    assert teach(simulator, told("press_red_then_blue")).stages == {"press": True}


@pytest.mark.parametrize(
    ("suite", "joint", "value"),
    [
        ("press_red", "buttons.red", 0.05),
        ("toggle_red", "switches.red-lever", 0.6),
        ("rotate_clockwise", "dial.knob", -1.5),
        ("slide_left", "slider.tab", 0.07),
    ],
)
def test_a_joint_that_moves_without_the_hand_is_no_skill(simulator, suite, joint, value):
    simulator.reset(STARTS[suite])
    simulator.env.sim.data.set_joint_qpos(joint, value)
    simulator.step(NOTHING)
    assert simulator.progress().coarse and not simulator.succeeded()


def test_a_slider_may_be_pushed_with_closed_fingers(simulator):
    simulator.reset(STARTS["slide_left"])
    beside = simulator.observe()["slider_tab_pos"] - [0, 0.04, 0]
    for shift, steps in (([0, 0, 0.04], 15), ([0, 0, 0], 8), ([0, 0.11, 0], 25)):
        for _ in range(steps):
            hand = Hand.of(simulator.observe())
            simulator.step(hand.toward(beside + shift, pointing_down(0), CLOSE))
    assert simulator.succeeded()


def trace(simulator, start, steps):
    simulator.reset(start) if hasattr(start, "suite") else simulator.restore(start)
    simulator.begin(STARTS["peg_in_hole"].subtasks[0])
    teach(simulator, told("peg_in_hole"), steps)
    seen = digest_arrays(simulator.state().flat, *leaves(simulator.observe()).values())
    return seen, simulator.progress()


def test_a_snapshot_holds_the_shapes_and_a_reset_forgets_them(simulator):
    first, other = skills("peg_in_hole").sequences()
    expected = trace(simulator, first, 35)
    simulator.reset(first)
    snapshot = simulator.snapshot()
    assert trace(simulator, other, 35) != expected
    assert (simulator.snapshot()["model.geom_size"] != snapshot["model.geom_size"]).any()
    assert trace(simulator, snapshot, 35) == expected
    simulator.reset(other)
    assert trace(simulator, first, 35) == expected


def test_the_fast_path_equals_stock(simulator):
    stock = BENCHMARK.simulator(View(), fast=False)
    expected = trace(stock, STARTS["peg_in_hole"], STEPS)
    assert stock.succeeded()
    stock.close()
    assert trace(simulator, STARTS["peg_in_hole"], STEPS) == expected
    assert simulator._stepper is not None


@pytest.mark.parametrize("suite", ["open_chest", "set_controls"])
def test_a_users_task_gets_a_teacher(tmp_path, suite):
    benchmark = skills(suite, tasks=str(own_tasks(tmp_path)))
    start, simulator = benchmark.sequences()[0], benchmark.simulator(View())
    simulator.reset(start)
    counts = []

    def done():
        counts.append(sum(simulator.progress().stages.values()))
        return simulator.succeeded()

    teach(simulator, start.subtasks[0].instruction, 300, benchmark, until=done)
    assert simulator.succeeded()
    # One deed counts once, though the next stage asks for the same part.
    assert all(counts.count(n) > 3 for n in range(counts[-1]))
    simulator.close()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("own_tasks.yaml", "direction: forward", "direction: up", "does not move it up"),
        ("own_tasks.yaml", "degrees: 40", "degrees: 200", "has a range of 2.79"),
        ("chest.xml", "<joint damping", '<joint type="slide" damping', "from a <default>"),
        ("chest.xml", 'type="box"', 'type="cube"', "MuJoCo cannot load"),
    ],
)
def test_what_only_the_compiled_model_shows_is_refused(tmp_path, file, old, new, message):
    path = own_tasks(tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    benchmark = skills("open_chest", tasks=str(path))
    with pytest.raises(SweepgateError, match=message):
        benchmark.simulator(View()).reset(benchmark.sequences()[0])


def test_the_fidelity_gates_pass(tmp_path):
    suites = ["peg_in_hole", "press_red"]
    campaign = {
        "campaign": "skills",
        "benchmark": {"name": "skills", "suites": suites, "sequences": 4, "cameras": []},
        "teacher": {"source": "scripted", "episodes": 2, "export": {"horizon": "full"}},
        "checkpoints": {"teacher": {"policy": "scripted"}},
    }
    run = new_run(tmp_path, campaign)
    for gate in FIDELITY_GATES:
        run_fidelity_gate(run, gate)
    assert verdicts.fidelity_passed(run)

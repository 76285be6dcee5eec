import json
from contextlib import closing

import numpy as np
import pytest
from support import shared

from sweepgate.base.digests import digest_arrays
from sweepgate.base.lazy import leaves
from sweepgate.benchmarks._mujoco.conventions import ACTIONS
from sweepgate.benchmarks._mujoco.scenes import read_state
from sweepgate.benchmarks._mujoco.stack import import_robosuite, seeded
from sweepgate.benchmarks.base import Demonstration
from sweepgate.benchmarks.libero import package, probes, resets
from sweepgate.contracts.native import View
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow

DRAWER = 4  # the one task of Spatial whose resets draw a joint as well


def digests(observation):
    return {key: digest_arrays(value) for key, value in leaves(observation).items()}


def wander(simulator, spatial, steps=6):
    """All that can be seen, at the start and after each step."""
    seen = [(digests(simulator.observe()), simulator.state().flat.tobytes())]
    for action in ACTIONS.probe(ACTIONS.hold({}), steps):
        simulator.step(action)
        seen.append((digests(simulator.observe()), simulator.state().flat.tobytes()))
    return seen


def test_starts_equal_the_stock_environments(spatial, simulator):
    golden = json.loads(shared("data/libero/spatial_initial.json").read_text())["tasks"]
    for sequence in reversed(spatial.sequences()[:20]):  # not the order in which they were made
        task = golden[sequence.index % 10]
        (subtask,) = sequence.subtasks
        assert (subtask.task, subtask.instruction) == (task["name"], task["instruction"])
        simulator.reset(sequence)
        observation = simulator.observe()
        for key, value in task["initial"][sequence.index // 10].items():
            if key != "init_state":  # another processor may round otherwise
                np.testing.assert_allclose(observation[key], value, rtol=0, atol=1e-9)


def test_a_later_start_has_the_bits_of_a_harness_that_rebuilds_at_each_reset(libero, simulator):
    benchmark = libero(options={"seed": 7})
    task = benchmark.tasks[DRAWER]
    simulator.reset(benchmark.sequence(benchmark.tasks[0], 1))
    env = simulator.env
    simulator.reset(benchmark.sequence(task, 2))
    assert simulator.env is env  # the tasks share a model
    ours = wander(simulator, benchmark)

    import_robosuite()
    wrapper = package.import_module("envs.env_wrapper").ControlEnv
    stock = wrapper(str(task.bddl), use_camera_obs=False, has_offscreen_renderer=False)
    with closing(stock), seeded(7):
        for _ in range(3):
            stock.reset()
        stock.set_init_state(task.init_states()[2])
        fixtures = [stock.sim.model.body_name2id(name) for name in task.fixtures()]
        actions = [*[[0] * 6 + [-1]] * 10, *ACTIONS.probe(ACTIONS.hold({}), 6)]
        theirs = [
            (digests(stock.step(action)[0]), read_state(stock.env, fixtures).flat.tobytes())
            for action in actions
        ]
    assert ours == theirs[9:]


@pytest.mark.parametrize(("seeding", "index"), [("once", DRAWER), ("each", 5)])
def test_plain_resets_are_the_stock_environments_with_no_waiting(libero, seeding, index):
    benchmark = libero(options={"starts": "reset", "seed": 3, "seeding": seeding})
    task = benchmark.tasks[index]
    with closing(benchmark.simulator(View())) as simulator:
        simulator.reset(benchmark.sequence(benchmark.tasks[0], 0))
        wander(simulator, benchmark)
        simulator.reset(benchmark.sequence(task, 1))
        ours = wander(simulator, benchmark)

    wrapper = package.import_module("envs.env_wrapper").ControlEnv
    stock = wrapper(str(task.bddl), use_camera_obs=False, has_offscreen_renderer=False)
    with closing(stock), seeded(3):
        stock.reset()
        if seeding == "each":
            stock.seed(4)
        first = stock.reset()
        fixtures = [stock.sim.model.body_name2id(name) for name in task.fixtures()]
        theirs = [(digests(first), read_state(stock.env, fixtures).flat.tobytes())]
        theirs += [
            (digests(stock.step(action)[0]), read_state(stock.env, fixtures).flat.tobytes())
            for action in ACTIONS.probe(ACTIONS.hold({}), 6)
        ]
    assert ours == theirs


def test_the_bowl_is_probed_in_its_stored_start_under_plain_resets_too(libero):
    [bowl] = libero(options={"starts": "reset"}).quirks()
    assert not bowl.present


def test_reset_and_restore_give_the_same_bits_whatever_ran_before(spatial, simulator, tmp_path):
    sequence, other = spatial.sequences()[30 + DRAWER], spatial.sequences()[7]
    with closing(spatial.simulator(View(), fast=False)) as new:
        new.reset(sequence)
        first = wander(new, spatial)
        np.savez(tmp_path / "start.npz", **new.snapshot())
        second = wander(new, spatial)
    simulator.reset(other)
    wander(simulator, spatial)
    simulator.reset(sequence)
    assert wander(simulator, spatial) == first
    simulator.reset(other)
    simulator.restore(dict(np.load(tmp_path / "start.npz")))
    assert wander(simulator, spatial) == second


def test_objects_are_drawn_onto_fixtures_as_in_a_rebuilt_model(spatial, simulator):
    """Their places decide how many draws are rejected, and so every later start."""
    task = spatial.tasks[DRAWER]
    simulator.reset(spatial.sequence(task, 0))
    wrapper = package.import_module("envs.env_wrapper").ControlEnv
    stock = wrapper(str(task.bddl), use_camera_obs=False, has_offscreen_renderer=False)
    with closing(stock):
        with seeded(0):
            stock.reset()
        with seeded(0):
            resets.run(simulator.env, [], 0)
        np.testing.assert_allclose(simulator.env.sim.data.qpos, stock.sim.data.qpos, atol=1e-12)


def test_a_reset_leaves_numpys_generator_alone(spatial, simulator):
    with seeded(1):
        expected = np.random.random()
    with seeded(1):
        simulator.reset(spatial.sequences()[23])
        assert np.random.random() == expected


def test_bare_replay_of_a_snapshot_agrees_and_the_bowl_is_what_moves(spatial, simulator):
    sequence = spatial.sequences()[12]
    simulator.reset(sequence)
    start, teacher = simulator.snapshot(), spatial.teacher()
    actions, states, effects = [], [simulator.state().flat], []
    while not simulator.succeeded() and len(actions) < 220:
        actions.append(teacher.act(simulator.observe()))
        simulator.step(actions[-1])
        states.append(simulator.state().flat)
        effects.append(simulator.effect())
    assert max(effects[:10]) < 1e-4 and effects[-1] > 0.1
    episode = Demonstration("ours", sequence.suite, *sequence.subtasks, start, actions, states)
    replay = spatial.replay_bare(episode)
    assert replay.completion == len(actions)
    np.testing.assert_array_equal(replay.states, states)


@pytest.mark.parametrize("starts", [[0], [1, 2]])
def test_the_teacher_solves_spatial(spatial, starts):
    resolution = resolve(None, spatial.conventions, [])
    with Runner(spatial) as runner:
        outcomes = [
            runner.evaluate(spatial.teacher(), resolution, spatial.sequence(task, start))[0].outcome
            for task in spatial.tasks
            for start in starts
        ]
    assert "error" not in outcomes
    assert outcomes.count("success") >= 0.9 * len(outcomes)


def test_frames_are_stocks_after_a_change_of_task_and_a_restore(libero):
    spatial = libero(options={"textures": "linear"})  # which the two paths apply differently
    view = View({"agentview": 64, "robot0_eye_in_hand": 64})
    sequence = spatial.sequences()[10 + DRAWER]
    with closing(spatial.simulator(view, fast=False)) as stock:
        stock.reset(sequence)
        start, theirs = stock.snapshot(), wander(stock, spatial, 2)
    with closing(spatial.simulator(view)) as fast:
        fast.reset(spatial.sequences()[0])
        assert fast.observe()["agentview_image"].std() > 10
        fast.reset(sequence)
        assert wander(fast, spatial, 2) == theirs
        fast.restore(start)
        assert wander(fast, spatial, 2) == theirs


def test_the_pinned_mujoco_has_no_quirk_that_the_spatial_suite_feels(libero, spatial):
    [bowl], [textures] = spatial.quirks(), libero(cameras=["agentview"]).drawing_quirks()
    assert not bowl.present and bowl.evidence["slide"] == pytest.approx(0.0146, abs=1e-4)
    assert not textures.present and textures.evidence["decoded"] == ["texplane"]


def test_a_bowl_that_settles_elsewhere_is_reported(spatial):
    sequence = spatial.sequences()[5]
    with closing(spatial.simulator(View())) as tilted:
        tilted.reset(sequence)
        tilted.env.sim.model.opt.gravity[0] = 2.0
        quirk = probes.bowl(tilted, sequence)
    assert quirk.present and quirk.task == sequence.subtasks[0].task
    assert "mujoco==3.3.7" in quirk.message


def test_darker_textures_are_reported_where_the_cameras_see_them(libero, assets, linked_assets):
    def darkness(**settings):
        return libero(cameras=["agentview"], **settings).drawing_quirks()[0]

    assert not darkness().present
    wall = linked_assets / "textures/light-gray-plaster.png"
    wall.unlink()
    wall.symlink_to(assets / "textures/light-gray-floor-tile.png")  # LIBERO-Object's floor
    quirk = darkness(root=linked_assets)
    assert quirk.present and "textures: linear" in quirk.message
    assert not darkness(root=linked_assets, options={"textures": "linear"}).present

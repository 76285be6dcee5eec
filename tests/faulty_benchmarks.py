"""Adapters that each have one fault, `options.fault`: round real robosuite, or `options.of`."""

import os
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.robosuite import bare

OF_THE_BENCHMARK = ("soft_table", "instruction_from_file_name")


def load(settings):
    fault = settings.options["fault"]
    healthy = {"name": settings.options.get("of", "robosuite"), "options": {}}
    benchmark = load_benchmark(settings.model_copy(update=healthy))
    healthy = benchmark.simulator

    def simulator(view, fast=True):
        made = healthy(view, fast)
        globals()[fault](made, benchmark, fast)
        return made

    if fault in OF_THE_BENCHMARK:
        globals()[fault](benchmark)
    else:
        benchmark.simulator = simulator
    return benchmark


def halved_actions(simulator, benchmark, fast):
    step = simulator.step
    simulator.step = lambda a, absolute=False: step(np.append(a[:-1] / 2, a[-1]), absolute)


def gripper_first(simulator, benchmark, fast):
    step = simulator.step
    simulator.step = lambda a, absolute=False: step(np.roll(a, -1), absolute)


def acts_late(simulator, benchmark, fast):
    step, queue = simulator.step, []

    def late(action, absolute=False):
        queue.append(action)
        step(queue.pop(0) if len(queue) > 1 else np.append(0 * action[:-1], action[-1]), absolute)

    simulator.step = late
    for method in "reset", "restore":
        _after(simulator, method, queue.clear)


def other_home_pose(simulator, benchmark, fast):
    def swing():
        for _ in range(26):
            simulator.step(np.array([0, 1.0, 0, 0, 0, 0, -1]))

    _after(simulator, "reset", swing)


def other_home_pose_and_orientation(simulator, benchmark, fast):
    other_home_pose(simulator, benchmark, fast)
    orientation_turned(simulator, benchmark, fast)


def red_table(simulator, benchmark, fast):
    def paint():
        model = simulator.env.sim.model
        model.geom_rgba[model.geom_name2id("table_visual")] = 0.75, 0.35, 0.25, 1

    for method in "reset", "restore":
        _after(simulator, method, paint)


def blind_oracle(simulator, benchmark, fast):
    simulator.succeeded = lambda: False


def start_overwritten(simulator, benchmark, fast):
    restore = simulator.restore

    def restore_then_reset(start):
        restore(start)
        simulator.reset(benchmark.sequences()[1])

    simulator.restore = restore_then_reset


def starts_repeat(simulator, benchmark, fast):
    reset = simulator.reset
    simulator.reset = lambda sequence: reset(benchmark.sequences()[0])


def gripper_survives_reset(simulator, benchmark, fast):
    step, last = simulator.step, [-1.0]

    def ramped(action, absolute=False):
        last[0] += 0.3 * (action[-1] - last[0])
        step(np.append(action[:-1], last[0]), absolute)

    simulator.step = ramped


def noise_of_its_own(simulator, benchmark, fast):
    step = simulator.step
    simulator.step = lambda a, absolute=False: step(a + np.random.default_rng().normal(0, 0.01))


def fast_path_rounds(simulator, benchmark, fast):
    if fast:
        step = simulator.step
        simulator.step = lambda a, absolute=False: step(a.astype(np.float32), absolute)


def fast_path_darkens(simulator, benchmark, fast):
    if fast:
        _redraw(simulator, lambda frame: (frame * 0.97).astype(np.uint8))


def node_dependent(simulator, benchmark, fast):
    """Physics that is off by $NODE_ERROR."""
    step, error = simulator.step, float(os.environ.get("NODE_ERROR", 0))
    simulator.step = lambda a, absolute=False: step(a + error, absolute)


def black_frames(simulator, benchmark, fast):
    observe = simulator.observe

    def black():
        observation = observe()
        [key] = [key for key in observation if key.endswith("_image")]
        observation[key] = np.zeros_like(observation[key])
        return observation

    simulator.observe = black


def _redraw(simulator, change):
    """`change` gives the frame to serve from the one that was drawn."""
    observe = simulator.observe

    def changed():
        observation = observe()
        if "agentview_image" in observation:
            observation["agentview_image"] = change(observation["agentview_image"])
        return observation

    simulator.observe = changed


def _after(simulator, method, then):
    original = getattr(simulator, method)

    def both(*arguments):
        original(*arguments)
        then()

    setattr(simulator, method, both)


def darker_frames(simulator, benchmark, fast):
    _redraw(simulator, lambda frame: (frame * 0.6).astype(np.uint8))


def stale_first_frame(simulator, benchmark, fast):
    cache = {}

    def serve(frame):
        if not (cache.get("was reset") and "frame" in cache):
            cache["frame"] = frame
        return cache["frame"]

    _redraw(simulator, serve)
    _after(simulator, "reset", lambda: cache.update({"was reset": True}))
    _after(simulator, "step", lambda: cache.update({"was reset": False}))


def frames_lag(simulator, benchmark, fast):
    observe, step, held = simulator.observe, simulator.step, []

    def draw_then_step(*arguments):
        held[:] = [observe().get("agentview_image")]
        step(*arguments)

    simulator.step = draw_then_step
    _redraw(simulator, lambda frame: held[0] if held else frame)
    _after(simulator, "reset", held.clear)
    _after(simulator, "restore", held.clear)


def frames_freeze(simulator, benchmark, fast):
    """From the frame $FROM_FRAME on."""
    frames, drawn, first = [], count(), int(os.environ.get("FROM_FRAME", 10**9))

    def serve(frame):
        if next(drawn) <= first:
            frames[:] = [frame]
        return frames[0]

    _redraw(simulator, serve)


def frames_go_black(simulator, benchmark, fast):
    drawn, first = count(), int(os.environ.get("FROM_FRAME", 10**9))
    _redraw(simulator, lambda frame: frame * np.uint8(next(drawn) < first))


def always_relative(simulator, benchmark, fast):
    step = simulator.step
    simulator.step = lambda action, absolute=False: step(action)


def start_follows_resets(simulator, benchmark, fast):
    reset, succeeded, resets = simulator.reset, simulator.succeeded, count()
    starts = benchmark.sequences()

    def skip_one_on_success():
        return succeeded() and next(resets) >= 0

    simulator.reset = lambda sequence: reset(starts[next(resets) % len(starts)])
    simulator.succeeded = skip_one_on_success


def restores_positions_alone(simulator, benchmark, fast):
    def forget():
        simulator.env.sim.data.qvel[:] = 0
        simulator.env.robots[0].gripper.current_action = np.zeros(1)

    _after(simulator, "restore", forget)


def fixture_wanders(simulator, benchmark, fast):
    stream = np.random.default_rng(0)

    def shift():
        model = simulator.env.sim.model
        model.body_pos[model.body_name2id("Door_main"), :2] += stream.normal(0, 0.005, 2)
        simulator.refresh()

    _after(simulator, "reset", shift)


def orientation_turned(simulator, benchmark, fast):
    observe, turn = simulator.observe, Rotation.from_euler("z", 90, degrees=True)

    def turned():
        observation = observe()
        hand = Rotation.from_quat(observation["robot0_eef_quat"])
        observation["robot0_eef_quat"] = (hand * turn).as_quat()
        return observation

    simulator.observe = turned


def _cube_above(simulator, height):
    simulator.succeeded = lambda: simulator.observe()["cube_pos"][2] > 0.8 + height


def lenient_oracle(simulator, benchmark, fast):
    """robosuite asks for 4 cm; the cube rests at 2."""
    _cube_above(simulator, 0.032)


def starts_solved(simulator, benchmark, fast):
    _cube_above(simulator, 0.01)


def raises_in_one_of_five(simulator, benchmark, fast):
    """Under $FLAKY_NODE."""
    reset, step, doomed = simulator.reset, simulator.step, [False]

    def note(sequence):
        doomed[0] = "FLAKY_NODE" in os.environ and sequence.index % 5 == 4
        reset(sequence)

    def step_or_raise(*arguments):
        if doomed[0]:
            raise TimeoutError("the file server did not answer")
        step(*arguments)

    simulator.reset, simulator.step = note, step_or_raise


def soft_table(benchmark):
    """As a new engine would, it changes the contact on our path and on the bare one."""
    healthy, replay_bare = benchmark.simulator, benchmark.replay_bare

    def soften(env):
        model = env.sim.model
        table = model.geom_name2id("table_collision")
        model.geom_priority[table], model.geom_solref[table] = 1, (0.4, 1)

    def simulator(view, fast=True):
        made = healthy(view, fast)
        for method in ("reset", "restore"):
            _after(made, method, lambda: soften(made.env))
        return made

    def replay_softened(episode):
        replay_bare(episode)
        soften(bare._stock(episode.suite, str(episode.start["xml"])))
        return replay_bare(episode)

    benchmark.simulator, benchmark.replay_bare = simulator, replay_softened


def instruction_from_file_name(benchmark):
    sequences = benchmark.sequences()

    def named(sequence):
        [task] = sequence.subtasks
        text = f"{task.instruction} table {sequence.index % 3}"
        return replace(sequence, subtasks=(replace(task, instruction=text),))

    benchmark.sequences = lambda: [*map(named, sequences)]


def none(simulator, benchmark, fast):
    """The healthy twin."""

"""The stages that the existing benchmarks gain, on their real simulators."""

from dataclasses import replace

import numpy as np
import pytest
from calvin_support import calvin
from support import shared

from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.calvin.symbols import TASKS
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.actors import Playback, PolicyActor
from sweepgate.rollout.behaviour import stopped_at
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow


def opened(name, **settings):
    return Runner(load_benchmark(BenchmarkSettings(name=name, cameras=[], **settings)))


def taught(runner, sequence):
    """Each rollout, with the simulator's own progress at every step."""
    benchmark = runner.benchmark
    blind = resolve(None, benchmark.conventions, [])
    actor = PolicyActor(benchmark.teacher(), benchmark, blind, sequence)
    runner.go_to(sequence)
    for index, subtask in enumerate(sequence.subtasks):
        seen = []
        rollout = runner.attempt(
            subtask, actor, 360, index, lambda s, to=seen: to.append(s.progress())
        )
        assert rollout.outcome == "success", rollout.error
        yield rollout, seen


def onsets(seen):
    return [next(step for step, p in enumerate(seen) if p.stages[name]) for name in seen[0].stages]


def cut_short(runner, sequence, rollout, steps):
    return runner.episode(sequence, Playback([rollout.chunks]), steps)[0]


def check_in_turn(runner, sequence, stages):
    ((rollout, seen),) = taught(runner, sequence)
    steps = onsets(seen)
    assert list(seen[0].stages) == stages
    assert 0 < steps[0] < steps[1]
    assert steps == sorted(steps)
    assert steps[-1] == rollout.steps
    assert (seen[0].coarse, seen[-1].coarse) == (False, True)
    assert stopped_at(cut_short(runner, sequence, rollout, steps[1] - 1).progress) == stages[1]


@pytest.mark.parametrize(
    ("suite", "stages"),
    [
        ("Lift", ["reach", "grasp", "lift"]),
        ("Stack", ["reach", "grasp", "align", "place"]),
        ("Door", ["reach", "unlatch", "open"]),
    ],
)
def test_robosuites_teacher_takes_the_stages_in_turn(suite, stages):
    with opened("robosuite", suites=[suite]) as runner:
        check_in_turn(runner, runner.benchmark.sequences()[0], stages)


def test_closed_fingers_on_top_of_the_cube_are_no_grasp():
    class Presses:
        def reset(self, seed): ...

        def act(self, observation):
            away = observation["cube_pos"] - observation["robot0_eef_pos"]
            return np.array([*np.clip(away * [30, 30, 5], -1, 1), 0, 0, 0, 1])

    with opened("robosuite", max_steps=45) as runner:
        blind = resolve(None, runner.benchmark.conventions, [])
        (rollout,) = runner.evaluate(Presses(), blind, runner.benchmark.sequences()[0])
    assert stopped_at(rollout.progress) == "grasp"


@pytest.mark.parametrize("suite", ["PickPlace", "NutAssembly", "ToolHang"])
def test_doing_nothing_reaches_no_stage(suite):
    with opened("robosuite", suites=[suite]) as runner:
        idle = Playback([[runner.benchmark.chunk(np.zeros((15, 7)))]])
        (rollout,) = runner.episode(runner.benchmark.sequences()[0], idle, 15)
        for stage in runner.simulator.stages(rollout.subtask):
            assert not stage.holds(runner.simulator.env), stage.name
    assert rollout.outcome == "failure"
    assert rollout.progress.coarse is False


def test_libero_has_stages_from_its_goal():
    with opened("libero", root=str(shared("data/libero/assets"))) as runner:
        check_in_turn(runner, runner.benchmark.sequences()[0], ["reach", "grasp", "align", "place"])


def test_liberos_other_instructions_change_one_thing():
    shared("data/libero/assets")
    from sweepgate.benchmarks.libero.instructions import neighbours
    from sweepgate.benchmarks.libero.tasks import by_name, suites

    assert {task.name for task in neighbours(by_name()["put_the_bowl_on_the_plate"])} == {
        "put_the_bowl_on_the_stove",
        "put_the_bowl_on_top_of_the_cabinet",
    }
    assert [len(neighbours(task)) for task in suites()["libero_object"]] == [5] * 10
    assert not any(map(neighbours, suites()["libero_spatial"]))


def test_calvins_teacher_takes_the_stages_of_all_tasks_in_turn():
    left = set(TASKS)
    with Runner(calvin(cameras=[])) as runner:
        for sequence in runner.benchmark.sequences():
            wanted = [i for i, subtask in enumerate(sequence.subtasks) if subtask.task in left]
            if wanted:
                needed = replace(sequence, subtasks=sequence.subtasks[: wanted[-1] + 1])
                for rollout, seen in taught(runner, needed):
                    steps = onsets(seen)
                    assert steps == sorted(steps), rollout.subtask.task
                    assert steps[0] < steps[-1] == rollout.steps, rollout.subtask.task
                    left.discard(rollout.subtask.task)
    assert not left


def test_calvin_tells_the_old_direction_from_the_new():
    with Runner(calvin(cameras=[])) as runner:
        benchmark = runner.benchmark
        sequence, changed = next(
            (replace(sequence, subtasks=sequence.subtasks[:1]), changed)
            for sequence in benchmark.sequences()
            if sequence.subtasks[0].task == "push_red_block_left"
            and (changed := benchmark.change_instruction(sequence)).subtasks[0].task
            == "push_red_block_right"
        )
        ((old, _),), ((new, _),) = taught(runner, sequence), taught(runner, changed)
        stubborn = cut_short(runner, changed, old, old.steps)
    assert (new.start_digest, new.progress.old_task) == (old.start_digest, False)
    assert stubborn.outcome == "failure"
    assert (stubborn.progress.old_task, stubborn.progress.coarse) == (True, True)
    assert stopped_at(stubborn.progress) == "move"

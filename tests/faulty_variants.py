"""Real robosuite with one fault in its variants. `load` reads it from `options.fault`."""

from dataclasses import replace

from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Subtask


def load(settings):
    benchmark = load_benchmark(settings.model_copy(update={"name": "robosuite", "options": {}}))
    globals()[settings.options["fault"]](benchmark)
    return benchmark


def _in_simulator(fault):
    def install(benchmark):
        healthy = benchmark.simulator

        def simulator(view, fast=True):
            made = healthy(view, fast)
            fault(made)
            return made

        benchmark.simulator = simulator

    return install


def _in_change(fault):
    def install(benchmark):
        healthy = benchmark.change_instruction
        benchmark.change_instruction = lambda sequence: fault(sequence, healthy(sequence))

    return install


@_in_simulator
def ignores_perturbations(simulator):
    reset = simulator.reset
    simulator.reset = lambda sequence: reset(replace(sequence, perturbation=None))


@_in_simulator
def perturbation_moves_the_cube(simulator):
    reset = simulator.reset

    def nudged(sequence):
        reset(sequence)
        simulator.env.sim.data.qpos[9] += 1e-4 * (sequence.perturbation is not None)

    simulator.reset = nudged


@_in_simulator
def perturbation_stays(simulator):
    reset, last = simulator.reset, [None]

    def forgetful(sequence):
        last[0] = sequence.perturbation or last[0]
        reset(replace(sequence, perturbation=last[0]))

    simulator.reset = forgetful


@_in_simulator
def judges_the_old_task(simulator):
    simulator.changed_task_done = lambda: bool(simulator.env._check_success())


@_in_simulator
def new_task_cannot_be_done(simulator):
    simulator.changed_task_done = lambda: False


@_in_simulator
def new_task_is_done_already(simulator):
    simulator.changed_task_done = lambda: True


@_in_change
def another_scene(sequence, changed):
    return replace(changed, condition={"seed": 1})


@_in_change
def same_words(sequence, changed):
    old, new = sequence.subtasks[0], changed.subtasks[0]
    return replace(changed, subtasks=(Subtask(new.task, old.instruction, old.task),))

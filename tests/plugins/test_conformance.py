"""The conformance test passes our own adapters and fails each faulty one."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from calvin_support import calvin_root
from support import ROOT, shared

from sweepgate.conformance import SIDE, Conformance
from sweepgate.contracts.native import View

pytestmark = pytest.mark.slow


class TestRobosuite(Conformance):
    settings = {"name": "robosuite", "suites": ["Lift"]}
    test_the_gate_passes = None  # each benchmark's own tests run them


class TestTwoRobots(TestRobosuite):
    settings = {"name": "robosuite", "suites": ["TwoArmLift"], "options": {"robots": "UR5e"}}


class TestSmallCore(Conformance):
    settings = {"name": f"{ROOT}/tests/two_arms.py:Taught"}
    test_an_unknown_setting_is_refused_by_name = None  # its options are the tests' own switches


class TestSkills(TestRobosuite):
    settings = {"name": "skills", "suites": ["grasp_cap"]}


class TestCalvin(TestRobosuite):
    settings = property(lambda _: {"name": "calvin", "root": str(calvin_root())})


class TestLibero(TestRobosuite):
    settings = property(lambda _: {"name": "libero", "root": str(shared("data/libero/assets"))})


@pytest.fixture(scope="module")
def opened():
    benchmark = TestRobosuite().load()
    with closing(benchmark.simulator(View({"agentview": SIDE}))) as simulator:
        yield benchmark, simulator


def clips_in_place(patch, benchmark, simulator):
    step = simulator.step
    patch(simulator, "step", lambda action: step(np.clip(action, -1, 1, out=action)))
    TestRobosuite().test_a_step_leaves_its_action(simulator=simulator, benchmark=benchmark)


def swaps_x_and_y(patch, benchmark, simulator):
    step = simulator.step
    patch(simulator, "step", lambda action: step(action[[1, 0, 2, 3, 4, 5, 6]]))
    TestRobosuite().test_actions_are_as_declared(benchmark, simulator)


def declares_millimetres(patch, benchmark, simulator):
    actions = replace(benchmark.conventions.actions, position_scale=50)
    patch(benchmark, "conventions", replace(benchmark.conventions, actions=actions))
    TestRobosuite().test_actions_are_as_declared(benchmark, simulator)


def seeds_numpy(patch, benchmark, simulator):
    reset = simulator.reset
    patch(
        simulator, "reset", lambda sequence: (np.random.seed(sequence.index + 7), reset(sequence))
    )
    TestRobosuite().test_the_policys_random_numbers_are_its_own(benchmark, simulator)


def draws_at_once(patch, benchmark, simulator):
    observe = simulator.observe
    patch(simulator, "observe", lambda: observe().settle())
    TestRobosuite().test_frames_are_lazy_and_as_asked(benchmark, simulator)


def keeps_its_observation(patch, benchmark, simulator):
    kept = simulator.observe()
    patch(simulator, "observe", lambda: kept)
    TestRobosuite().test_the_caller_may_change_an_observation(simulator)


def counts_from_one(patch, benchmark, simulator):
    shifted = [replace(each, index=each.index + 1) for each in benchmark.sequences()]
    patch(benchmark, "sequences", lambda: shifted)
    TestRobosuite().test_sequences_count_from_zero_and_keep_their_place(benchmark)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (clips_in_place, "changes its action"),
        (swaps_x_and_y, r"\+x moves the hand"),
        (declares_millimetres, r"\+x moves the hand"),
        (seeds_numpy, "global generator"),
        (draws_at_once, "drawn unread"),
        (keeps_its_observation, "its own arrays"),
        (counts_from_one, r"indices \[1, 2"),
    ],
)
def test_a_fault_is_named(fault, message, opened, monkeypatch):
    benchmark, simulator = opened
    simulator.reset(benchmark.sequences()[0])
    simulator.begin(benchmark.sequences()[0].subtasks[0])
    with pytest.raises(AssertionError, match=message):
        fault(monkeypatch.setattr, benchmark, simulator)

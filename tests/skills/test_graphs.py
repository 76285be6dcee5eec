"""Graphs and their tracker, in a world that is the set of the stages that hold."""

import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._graphs import Graph, Stage, Tracker


def stage(name, *after, anew=False):
    return Stage(name, "press-part", lambda world: name in world, after, anew)


def reached(graph, *worlds):
    tracker = Tracker(graph)
    for world in worlds:
        tracker.update(world)
    return "".join(name for name, done in tracker.progress().stages.items() if done)


@pytest.mark.parametrize(
    ("worlds", "expected"),
    [(["a", "", "b"], "ab"), (["b", "a"], "a"), (["ab"], "ab"), (["a", "c"], "a"), ([""], "")],
)
def test_stages_latch_in_their_order(worlds, expected):
    assert reached(Graph.chain(stage("a"), stage("b"), stage("c")), *worlds) == expected


def test_a_stage_waits_for_all_before_it_in_either_order():
    graph = Graph([stage("c", "a", "b"), stage("a"), stage("b")])
    assert reached(graph, "b", "a", "c") == reached(graph, "a", "b", "c") == "abc"
    assert reached(graph, "b", "c", "a") == "ab"


def test_what_was_done_too_early_counts_unless_it_must_be_done_anew():
    assert reached(Graph.chain(stage("a"), stage("b")), "b", "ab") == "ab"
    strict = Graph.chain(stage("a"), stage("b", anew=True))
    assert reached(strict, "b", "ab", "ab") == "a"
    assert reached(strict, "b", "ab", "", "b") == "ab"


def test_coarse_success_and_the_old_task_latch_and_are_unknown_without_a_predicate():
    graph = Graph([stage("a")])
    tracker = Tracker(graph, lambda world: "m" in world, lambda world: "o" in world)
    tracker.update("m")
    tracker.update("")
    assert (tracker.progress().coarse, tracker.progress().old_task) == (True, False)
    assert not tracker.done
    assert Tracker(graph).progress().coarse is Tracker(graph).progress().old_task is None


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([stage("a", "b"), stage("b", "a")], "a -> b -> a wait for each other"),
        ([stage("grasp"), stage("b", "grsap")], "did you mean 'grasp'"),
        ([stage("a"), stage("a")], "two stages are named 'a'"),
    ],
)
def test_a_graph_that_cannot_be_followed_is_refused(stages, message):
    with pytest.raises(SweepgateError, match=message):
        Graph(stages)

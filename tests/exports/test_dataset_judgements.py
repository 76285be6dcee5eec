"""What the gate `dataset` concludes from its measurements, without a simulator."""

from collections import Counter

import numpy as np
import pytest

from sweepgate.benchmarks.base import DataHabits
from sweepgate.gates._dataset import endings, pictures, tasks, timing
from sweepgate.gates._dataset.fitting import Fit, fit
from sweepgate.gates._dataset.motion import Motion
from sweepgate.gates._dataset.survey import Survey

LIBERO = DataHabits(lead=1, stated_hz=10)
AHEAD, IN_STEP = Fit(1, 0.03, 0.3, 1), Fit(0, 0.03, 0.03, 1)


def verdicts(found):
    return [finding.verdict for finding in found]


@pytest.mark.parametrize("lead", range(-3, 4))
def test_a_lag_is_found_among_other_columns_despite_a_filler_row(lead):
    random = np.random.default_rng(lead + 3)
    path = np.cumsum(np.repeat(random.normal(size=(20, 3)), 4, axis=0), axis=0)
    data = np.hstack([random.normal(size=(60, 4)), 5 - path[10 + lead : 70 + lead, ::-1]])
    data[-1] = 0
    assert fit([(path[10:], data)]).lead == lead
    assert fit([(path[10:], data[:, :4])]) is None


@pytest.mark.parametrize(
    ("key", "habits", "verdict"),
    [
        ("obs/ee_pos", LIBERO, "warn"),
        ("states", LIBERO, "fail"),
        ("obs/ee_pos", DataHabits(), "fail"),
    ],
)
def test_only_the_lag_of_the_published_data_is_let_through(key, habits, verdict):
    assert timing.judge_lag(Motion(4, {key: AHEAD}), habits).verdict == verdict


@pytest.mark.parametrize(
    ("stated", "clock", "fits", "verdict"),
    [
        ([10], None, {"state": IN_STEP}, "warn"),  # as the published copies
        ([30], None, {"state": IN_STEP}, "fail"),
        ([30], None, {}, "warn"),  # the label may be right or wrong
        ([10], 20, {}, "fail"),
        ([20], 10, {}, "fail"),
        ([20], 20, {}, "pass"),
    ],
)
def test_rates(stated, clock, fits, verdict):
    assert verdicts(timing.judge_rate(20, stated, clock, Motion(4, fits), LIBERO)) == [verdict]


@pytest.mark.parametrize(
    ("unknown", "held", "is_export", "verdict"),
    [
        (0, set(), True, "fail"),
        (0, set(), False, "warn"),  # the only data need not have every task
        (9, set(), True, "warn"),  # the task may be there in other words
        (9, {0, 1}, True, "fail"),
    ],
)
def test_a_task_is_lost_only_if_nothing_may_be_it(unknown, held, is_export, verdict):
    found = Survey(5 + unknown, Counter(a=5), {"a"}, held, unknown)
    assert verdicts(tasks.judge(found, "ab", "aabb", is_export)) == [verdict]


def test_a_task_that_is_nearly_lost_warns():
    found = Survey(101, Counter(a=50, b=50, c=1), set("abc"))
    assert verdicts(tasks.judge(found, "abc", "abc", True)) == ["warn"]


@pytest.mark.parametrize(
    ("unfinished", "missing", "windows", "expected"),
    [
        (1, 2, False, ["warn"]),
        (3, None, False, ["fail"]),
        (3, None, True, []),
        (3, 2, True, ["fail"]),
    ],
)
def test_endings(unfinished, missing, windows, expected):
    measured = [endings.Ending(str(n), "task", n < unfinished, missing) for n in range(4)]
    assert verdicts(endings.judge(measured, windows)) == expected


def scene(colour, column):
    frame = np.repeat(np.linspace(40, 220, 64), 64 * 3).reshape(64, 64, 3).astype(np.uint8)
    frame[30:38, column : column + 8] = colour
    return frame


@pytest.mark.parametrize(
    ("stored", "order"),
    [
        (scene((200, 30, 30), 40)[::-1], "rgb"),
        (scene((30, 30, 200), 40)[::-1], "bgr"),
        (scene((90, 90, 90), 40), None),
    ],
)
def test_colours_are_told_wherever_the_object_lies(stored, order):
    assert pictures.compare(stored, {"front": [scene((200, 30, 30), 10)]}).order == order


def test_a_picture_of_something_else_says_nothing_of_colours():
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8) | [0, 0, 128]
    assert pictures.compare(noise.astype(np.uint8), {"front": [scene((200, 30, 30), 10)]}) is None

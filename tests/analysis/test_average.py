"""The interval of a benchmark's average over its suites."""

import numpy as np
import pytest

from sweepgate.analysis.intervals import mean_of_independent, wilson


@pytest.mark.parametrize(
    ("rates", "starts"),
    [([0.97, 0.98, 0.95, 0.9], [500] * 4), ([0.5, 0.5], [20, 200]), ([0.1, 0.9, 0.6], [20] * 3)],
)
def test_it_covers_the_true_average_without_being_wasteful(rates, starts):
    seen = np.random.default_rng(0).binomial(starts, rates, (2000, len(rates))) / starts
    ends = np.array([mean_of_independent(row, *wilson(row, starts))[1:] for row in seen])
    covered = ((ends[:, 0] <= np.mean(rates)) & (np.mean(rates) <= ends[:, 1])).mean()
    assert 0.93 < covered < 0.985

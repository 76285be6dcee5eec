"""Training steps in checkpoints' names."""

import pytest

from sweepgate.campaign.steps import training_step


@pytest.mark.parametrize(
    ("name", "declared", "expected"),
    [
        ("step-20k", None, ("step-*", 20_000)),
        ("030000", None, ("*", 30_000)),
        ("pi0_1.5M", None, ("pi0_*", 1_500_000)),
        ("ckpt500-batch-64", None, ("ckpt*-batch-64", 500)),
        ("step-20k", 7, ("step-*", 7)),
        ("best", 7, ("*", 7)),
        *((name, None, None) for name in ("pi0", "openvla-7b", "gr00t-n1.5", "seed-2", "lr-1e-4")),
    ],
)
def test_the_step_is_the_declared_one_or_the_number_in_the_name(name, declared, expected):
    assert training_step(name, declared) == expected

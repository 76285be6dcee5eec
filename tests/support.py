"""Places and helpers that the tests share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def shared(relative):
    """Reference data that lies beside the checkout; the test skips without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"the reference data ../shared/{relative} is absent")
    return path

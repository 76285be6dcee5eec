import pytest
from support import ROOT
from toy_campaigns import toy

TWO_ARMS = ROOT / "tests" / "two_arms.py"


@pytest.fixture(autouse=True)
def in_a_project(project):
    pass


@pytest.fixture
def arms():
    """A campaign on the two arms, whose checkpoints default to their own policy."""

    def campaign(checkpoints=None, kind="TwoArms", options=None, benchmark=None, **keys):
        settings = {"name": f"{TWO_ARMS}:{kind}", "sequences": 6, "options": options or {}}
        own = {
            n: {"policy": f"{TWO_ARMS}:Policy", **c} for n, c in (checkpoints or {"a": {}}).items()
        }
        return toy(own, benchmark=settings | (benchmark or {}), **keys)

    return campaign

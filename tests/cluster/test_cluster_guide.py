"""The guide to a cluster as it is written, and a paper's campaign on real simulators."""

import os
import subprocess
import sys

import maniskill_support
import pytest
from campaigns import BIN, lift, rows
from cluster_support import jobs, on_cluster
from manual import steps
from ruamel.yaml import YAML
from support import ROOT, shared

pytestmark = pytest.mark.thorough
PUSHER = """
import numpy as np

class Policy:
    def act(self, observation):
        return np.array([256.0, 256.0])

def load(weights):
    return Policy()
"""


@pytest.mark.slurm("--accounts", "lab")
def test_the_guide_works_as_written(project):
    campaign = lift(benchmark={"sequences": 2}, checkpoints={"a": {"policy": "scripted"}})
    YAML().dump(campaign, project / "campaign.yaml")
    blocks = [token for token, *_ in steps(ROOT / "docs/guides/cluster.md") if token.info == "sh"]
    path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-ec", "".join(b.content for b in blocks)], env=os.environ | path, check=True
    )
    assert len(rows(project / "results/test", "rollouts")) == 2 and jobs()


@pytest.mark.skipif(
    not (maniskill_support.PYTHON and os.environ.get("CALVIN_ROOT")),
    reason="set MANISKILL_PYTHON and CALVIN_ROOT",
)
@pytest.mark.slurm("--no-accounting")
def test_four_benchmarks_in_two_environments_give_one_table(project, shader_cache):
    (project / "pusher.py").write_text(PUSHER)
    libero = {"name": "libero", "root": str(shared("data/libero/assets")), "sequences": 1}
    planned = {"options": {"obs_mode": "state_dict"}, "max_steps": 200, "sequences": 4}
    pusht = {"name": "gymnasium", "suites": ["gym_pusht:gym_pusht/PushT-v0"], "sequences": 4}
    benchmarks = {
        "libero": libero,
        "calvin": {"name": "calvin", "sequences": 4},
        "maniskill": maniskill_support.settings("PickCube-v1", **planned),
        "pusht": pusht | {"python": sys.executable},
    }
    campaign = {
        "campaign": "test",
        "benchmarks": {label: own | {"cameras": []} for label, own in benchmarks.items()},
        "checkpoints": {
            "scripted": {"policy": "scripted", "benchmarks": ["libero", "calvin", "maniskill"]},
            "pusher": {"policy": "pusher.py:load", "benchmarks": ["pusht"], "model": "scripted"},
        },
    }
    assert on_cluster(project, campaign, "slurm").returncode == 0
    header, _, row, *_ = table = (project / "results/test/tables/paper.md").read_text().split("\n")
    print(*table, sep="\n")
    assert all(f"{label}: " in header for label in benchmarks) and row.count("[") == 4

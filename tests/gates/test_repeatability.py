from contextlib import closing

import pytest
from campaigns import new_run
from toy_campaigns import toy

from sweepgate.gates import repeatability
from sweepgate.gates.context import Context

POLICY = """
import numpy as np

class Policy:
    def __init__(self, kind):
        self.kind, self.calls, self.random = kind, 0, np.random.default_rng(1)

    def reset(self, seed):
        if self.kind != "unseeded":
            self.random = np.random.default_rng(seed)

    def act(self, observation):
        self.calls += 1
        memory = 1e-6 * (self.kind == "remembers" and self.calls > 22)
        return self.random.uniform(-0.1, 0.1, 4) + memory

def load(weights, kind):
    return Policy(kind)
"""


@pytest.mark.parametrize(("kind", "step"), [("seeded", None), ("unseeded", 1), ("remembers", 3)])
def test_only_a_policy_that_differs_is_a_sensitivity_and_none_is_blocked(tmp_path, kind, step):
    (tmp_path / "noisy.py").write_text(POLICY)
    checkpoint = {"policy": f"{tmp_path}/noisy.py:load", "options": {"kind": kind}}
    run = new_run(tmp_path, toy({"a": checkpoint}, benchmark={"max_steps": 20}))
    with closing(Context(run, "a")) as context:
        [finding] = repeatability.check(context)
    assert (finding.verdict, finding.kind) == (("warn", "sensitivity") if step else ("pass", None))
    assert finding.evidence.get("first_step") == step

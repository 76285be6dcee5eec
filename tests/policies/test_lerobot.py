import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ADAPTER = "package://sweepgate/policies/adapters/lerobot_checkpoint.py:load"
PYTHON = os.environ.get("LEROBOT_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="$LEROBOT_PYTHON names no interpreter that has lerobot")
def test_the_adapter_acts_as_lerobot_does(opened, tmp_path):
    subprocess.run([PYTHON, Path(__file__).parent / "scripts/tiny_act.py", tmp_path], check=True)
    expected = np.load(tmp_path / "expected.npz")
    shown = [
        {"observation.images.image": image, "observation.state": state, "instruction": "lift"}
        for image, state in zip(expected["images"], expected["states"], strict=True)
    ]
    keys = {"weights": str(tmp_path), "options": {"n_action_steps": 2}}
    with opened(policy=ADAPTER, python=PYTHON, **keys) as policy:
        for seed in 0, 1:
            policy.reset(seed)
            actions = np.concatenate([policy.act(observation) for observation in shown[::2]])[:5]
            assert actions.tobytes() == expected["actions"].tobytes()

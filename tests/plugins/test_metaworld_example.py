"""The guide's example, installed as a package of its own beside the real Meta-World."""

import os
import subprocess
import sys

import pytest
from campaigns import BIN
from support import ROOT

EXAMPLE = ROOT / "examples" / "metaworld"
STACK = ["metaworld==3.1.1", "mujoco==3.3.0"]  # it pins another MuJoCo than the lock's


@pytest.mark.full
def test_it_conforms(tmp_path):
    install = [BIN / "uv", "pip", "install", "--system-certs", "--python", sys.executable]
    subprocess.run([*install, "--no-deps", "--target", tmp_path, *STACK, EXAMPLE], check=True)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "tests"],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout

"""The guide's example, installed as a package of its own beside the real Meta-World."""

import os
import subprocess
import sys

import pytest
from campaigns import BIN
from support import ROOT

EXAMPLE = ROOT / "examples" / "metaworld"
STACK = ["metaworld==3.1.1", "mujoco==3.3.0"]  # it pins another MuJoCo than the lock's


def released(folder):
    """The example as it stood when its interface was released."""
    git = ["git", "-C", ROOT, "archive", "a8af867:examples/metaworld"]
    if (archive := subprocess.run(git, capture_output=True)).returncode:
        pytest.skip("this checkout lacks the commit a8af867")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("version", ["present", "released"])
def test_it_conforms(tmp_path, version):
    example = EXAMPLE if version == "present" else released(tmp_path / "released")
    install = [BIN / "uv", "pip", "install", "--system-certs", "--python", sys.executable]
    subprocess.run([*install, "--no-deps", "--target", tmp_path, *STACK, example], check=True)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", example / "tests"],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    # The small example perturbs no camera, and says so.
    skipped = [line.rpartition(": ")[2] for line in done.stdout.splitlines() if "SKIPPED" in line]
    assert done.returncode == 0, done.stdout
    assert skipped == ["there are no diagnostics"] * (version == "present")

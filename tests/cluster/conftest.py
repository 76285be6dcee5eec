"""A test marked `slurm(*flags)` runs in a pytest of its own, inside `slurm-cluster run *flags`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

INSIDE = "SWEEPGATE_TEST_CLUSTER"
LIMIT_SECONDS = 1500


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    marker = pyfuncitem.get_closest_marker("slurm")
    if marker is None or INSIDE in os.environ:
        return None
    if os.geteuid() != 0:
        pytest.skip("the test cluster needs root")
    if not Path("/usr/sbin/slurmctld").exists():
        pytest.skip("SLURM is not installed; run `tests/slurm-cluster install`")
    if subprocess.run(["unshare", "--net", "--pid", "true"], capture_output=True).returncode:
        pytest.skip("the test cluster needs the right to create namespaces (CAP_SYS_ADMIN)")
    folder = pyfuncitem.funcargs["tmp_path"] / "inside"
    inner = subprocess.run(
        [
            *(ROOT / "tests/slurm-cluster", "run", *marker.args, "--"),
            *(sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", "--tb=short"),
            *(f"--basetemp={folder}", pyfuncitem.nodeid),
        ],
        cwd=ROOT,
        env={**os.environ, INSIDE: "1", "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=LIMIT_SECONDS,
    )
    print(inner.stdout)
    if inner.returncode or "1 passed" not in inner.stdout:
        pytest.fail("it failed on the cluster; see the captured output", pytrace=False)
    return True

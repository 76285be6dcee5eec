"""Settings, missing packages and the choice of renderer."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco import backends, releases, stack
from sweepgate.benchmarks.egl import Device, match, preference
from sweepgate.contracts.native import View

SOFTWARE, HIDDEN = Device(nvidia=False), Device(nvidia=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"suites": ["lift"]}, "did you mean 'Lift'"),
        ({"cameras": ["agent_view"]}, "did you mean 'agentview'"),
        ({"renderer": "tiny"}, "MuJoCo has no 'tiny'"),
        ({"options": {"robot": "Sawyer"}}, "'robot' is unknown"),
        ({"sequences": "chains.json"}, "takes a number"),
    ],
)
def test_wrong_settings_are_named(robosuite, settings, message):
    with pytest.raises(SweepgateError, match=message):
        robosuite(**settings)


def test_a_start_depends_on_suite_and_index_alone(robosuite):
    alone = robosuite().sequences()
    assert len({sequence.condition["seed"] for sequence in alone}) == 50
    assert robosuite(suites=["Door", "Lift"], sequences=3).sequences()[3:] == alone[:3]


def test_planning_imports_no_simulator():
    plan = """
import sys
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
benchmark = load_benchmark(BenchmarkSettings(name="robosuite"))
benchmark.sequences(), benchmark.identity()
print({"mujoco", "robosuite", "numba", "h5py", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", plan], text=True) == "set()\n"


def test_a_missing_robosuite_names_the_extra(robosuite, monkeypatch):
    monkeypatch.setattr(releases, "version", lambda package: version(f"{package}-absent"))
    with pytest.raises(SweepgateError, match=r"sweepgate\[robosuite\]"):
        robosuite()


@pytest.mark.parametrize(
    ("installed", "series"),
    [
        (("1.3.2", "3.3.7"), releases.SERIES),
        (("1.4.1", "3.10.0"), releases.SERIES),
        (("1.5.2", "3.3.7"), ("1.4",)),
    ],
)
def test_a_release_that_does_not_work_gets_the_command_for_one_that_does(
    monkeypatch, installed, series
):
    monkeypatch.setattr(
        releases, "version", dict(zip(("robosuite", "mujoco"), installed, strict=True)).get
    )
    with pytest.raises(SweepgateError, match=r"are installed; run: .*robosuite==1\.4\.1"):
        releases.versions(series)


def test_a_missing_renderer_names_its_package_unless_nothing_is_drawn(robosuite, monkeypatch):
    stack.import_robosuite()
    monkeypatch.setattr(backends, "_works", lambda renderer: False)
    with pytest.raises(SweepgateError, match="libegl1 or libosmesa6"):
        robosuite().simulator(View({"agentview": 84}))
    assert robosuite().simulator(View()).renderer is None


def test_a_library_that_opencv_lacks_names_its_package(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    code = "from sweepgate.benchmarks._mujoco.stack import import_robosuite; import_robosuite()"
    child = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert child.stderr.endswith(b"install the Debian package libgl1\n")


@pytest.mark.parametrize(
    ("devices", "visible", "own", "order"),
    [
        ([Device(True, 1), Device(True, 0), SOFTWARE], None, 1, [1, 2, 0]),
        ([HIDDEN, HIDDEN, Device(True, 0), SOFTWARE], "1", 2, [2, 3, 0, 1]),
        ([HIDDEN, Device(True, 0)], "GPU-8932f937", 1, [1, 0]),
        ([Device(True, 0), SOFTWARE], "", None, [1, 0]),
        ([HIDDEN, SOFTWARE], "7", None, [1, 0]),
        ([SOFTWARE], "3", None, [0]),
        ([], "0", None, []),
    ],
)
def test_the_jobs_first_cuda_device_is_found_in_egls_order(devices, visible, own, order):
    assert match(devices, visible) == own
    assert preference(devices, visible) == order

import numpy as np
import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks import factory_of, load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import ActionSpace, Conventions
from sweepgate.contracts.neighbours import of_actions
from sweepgate.contracts.resolve import resolve
from sweepgate.teachers.repairs import repairs


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves a one-module package as pip would, whose entry point is `name`."""
    monkeypatch.syspath_prepend(tmp_path)

    def make(package, name, source=""):
        (tmp_path / f"{package}.py").write_text(source)
        info = tmp_path / f"{package}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[sweepgate.benchmarks]\n{name} = {package}:load\n")

    return make


def test_an_installed_benchmark_is_found_and_suggested(install):
    install("plug_kitchen", "kitchen")
    assert factory_of("kitchen") == "plug_kitchen:load"
    with pytest.raises(SweepgateError, match="did you mean 'kitchen'"):
        factory_of("Kitchn")


def test_a_name_that_two_packages_claim_is_not_guessed(install):
    install("plug_libero", "libero")
    with pytest.raises(SweepgateError, match=r"plug_libero:load or sweepgate\.benchmarks\.libero"):
        factory_of("libero")
    assert factory_of("robosuite")


@pytest.mark.parametrize(
    ("package", "source", "message"),
    [
        ("plug_a", "import no_such_sim", "imports 'no_such_sim', which is not installed"),
        ("plug_b", "def load(settings): return {}", "returned a dict"),
        ("plug_c", "def laod(settings): ...", "has no 'load'; did you mean 'laod'"),
    ],
)
def test_a_broken_package_is_named(install, package, source, message):
    install(package, "broken", source)
    with pytest.raises(SweepgateError, match=message):
        load_benchmark(BenchmarkSettings(name="broken"))


def test_a_hand_that_does_not_turn_is_offered_no_rotation_and_no_target_pose():
    space = ActionSpace(-1, 1, 0.01, turns=False, absolute=False)
    conventions = Conventions({}, (), None, space)
    for action, reason in [({"mode": "absolute"}, "relative"), ({"rotation": "euler"}, "not turn")]:
        assert reason in resolve(Contract(action=action), conventions, None).reasons[0]
    changed = {
        word
        for each in of_actions(Editor(None, conventions, None), {})
        for path in each
        for word in path
    }
    assert "gripper" in changed and not changed & {"mode", "rotation", "frame"}
    rows = np.ones((3, 4))
    assert all(not r.absolute and r.apply(rows).shape[1] == 4 for r in repairs(space))

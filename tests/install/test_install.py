"""The package as users install it: outside the checkout, in new environments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from campaigns import BIN, SHIPPED_DEMONSTRATIONS, lift, rows
from manual import follow
from ruamel.yaml import YAML
from support import ROOT

import sweepgate
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco.hdf5 import recordings

pytestmark = pytest.mark.slow
NEWEST_PYTHON = "3.13"


def call(*command, cwd=None, status=0):
    """With nothing of the checkout on the path, and bytecode kept."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=env | {"UV_SYSTEM_CERTS": "1", "UV_NO_CONFIG": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def install(folder, *what, python=sys.executable):
    if not folder.exists():
        call(BIN / "uv", "venv", "--python", python, folder)
    call(BIN / "uv", "pip", "install", "--python", folder, "--no-deps", *what)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """By way of the source distribution, so that it too is whole."""
    folder = tmp_path_factory.mktemp("dist")
    call(BIN / "uv", "build", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def newest_python():
    managed = sorted(Path.home().glob(f".pyenv/versions/{NEWEST_PYTHON}.*/bin/python"))
    found = managed[-1] if managed else shutil.which(f"python{NEWEST_PYTHON}")
    return found or pytest.skip(f"there is no Python {NEWEST_PYTHON}")


def follow_tutorial(tmp_path, programs):
    (folder := tmp_path / "empty").mkdir()
    first, again, blocked, mended = follow(
        ROOT / "docs/tutorial.md", folder, programs, PYTHONPATH=""
    )
    assert "Checking step-6000" in first and "jobid" not in first and "Checking" not in again
    assert "orientation: native" in blocked and "1.000" in mended
    return folder / "try"


@pytest.mark.thorough
@pytest.mark.parametrize("source", ["checkout", "wheel", "git"])
def test_the_tutorial_works_in_a_new_environment_with_its_own_pip(wheel, tmp_path, source):
    call(sys.executable, "-m", "venv", tmp_path / "env")
    pip = [tmp_path / "env/bin/pip", "install", "--no-compile"]
    if source == "checkout":
        call(*pip, "--no-deps", "-r", "envs/robosuite.txt", ".", cwd=ROOT)
    else:
        commit = call("git", "rev-parse", "HEAD", cwd=ROOT).strip()
        url = f"sweepgate[mujoco] @ git+file://localhost{ROOT}@{commit}"
        call(*pip, f"{wheel}[mujoco]" if source == "wheel" else url)
        call(*pip, "--no-deps", "robosuite==1.4.1")
    follow_tutorial(tmp_path, tmp_path / "env/bin")


def test_the_wheel_runs_the_tutorial_and_its_checkpoints_differ(wheel, tmp_path):
    command = install(tmp_path / "env", "-r", ROOT / "envs/robosuite.txt", wheel) / "sweepgate"
    folder = follow_tutorial(tmp_path, command.parent)
    summary = sweepgate.load(folder / "results" / "demo").summary
    scores = summary[summary.task.isna() & (summary.metric == "success_rate")]
    order = YAML().load(ROOT / "config" / "config.yaml")["checkpoints"]
    weak, fair, best = scores.set_index("checkpoint").value[list(order)]
    assert weak + 0.15 <= fair <= best - 0.15 and best >= 0.8
    assert "'sweepgate[libero]'" in call(command, "init", "x", "--benchmark", "libero", status=1)


def test_a_git_url_installs_the_files_of_the_wheel(wheel, tmp_path):
    if not (ROOT / ".git").exists() or call("git", "status", "--porcelain", "src", cwd=ROOT):
        pytest.skip("a git URL holds only what is committed")
    commit = call("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    files = []
    for name, source in ("wheel", wheel), ("git", f"git+{ROOT.as_uri()}@{commit}"):
        site = next(install(tmp_path / name, source).parent.glob("lib/*/site-packages"))
        files.append({path.relative_to(site) for path in site.glob("s*[a-z]/**/*")})
    ours = [{path for path in found if "dist-info" not in path.parts[0]} for found in files]
    assert ours[0] == ours[1] and Path("sweepgate/_shipped/profiles/slurm/config.yaml") in ours[1]


@pytest.mark.parametrize(
    "release",
    [*(pytest.param(each, marks=pytest.mark.thorough) for each in ("1.4.0", "1.5.0")), "1.5.2"],
)
def test_other_releases_replay_their_own_recordings_on_the_newest_python(wheel, tmp_path, release):
    pins = ROOT / "envs/robosuite-1.5.txt"
    install(tmp_path / "env", "-r", pins, wheel, python=newest_python())
    programs = install(tmp_path / "env", f"robosuite=={release}")
    teacher = {"source": SHIPPED_DEMONSTRATIONS, "episodes": 1}
    if release.startswith("1.5"):  # it ships none
        call(programs / "python", ROOT / "tests/install/record_lift.py", cwd=tmp_path)
        teacher = {"source": "demo.hdf5", "export": {"horizon": "full"}}
        with pytest.raises(SweepgateError, match=r"recorded with robosuite 1\.5.*==1\.5\.2"):
            next(recordings(tmp_path / "demo.hdf5"))  # here, with 1.4
    campaign = lift(
        benchmark={"sequences": 2, "max_steps": 50},
        teacher=teacher,
        checkpoints={"a": {"policy": "scripted"}},
    )
    YAML().dump(campaign, tmp_path / "campaign.yaml")
    call(programs / "sweepgate", "run", cwd=tmp_path)
    results = tmp_path / "results/test"
    assert [row["outcome"] for row in rows(results, "rollouts")] == ["success"] * 2
    verdicts = {(row["gate"], row["verdict"]) for row in rows(results, "gates")}
    assert ("teacher_replay", "pass") in verdicts
    assert not {("teacher_replay", "warn"), ("reset_fidelity", "warn")} & verdicts

import os
import subprocess
import sys
from importlib.metadata import PackageNotFoundError

import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco.stack import import_robosuite
from sweepgate.benchmarks.libero import package, tasks


def python(code, home, **variables):
    """Run in a new process whose home is empty."""
    ours = {k: v for k, v in os.environ.items() if not k.startswith(("LIBERO_", "HF_"))}
    code = (
        "import sys\n"
        "from sweepgate.benchmarks import load_benchmark\n"
        "from sweepgate.campaign.model import BenchmarkSettings\n"
        "benchmark = load_benchmark(BenchmarkSettings(name='libero'))\n"
    ) + code
    environment = ours | {"HOME": str(home), "HF_HUB_OFFLINE": "1"} | variables
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )


def test_sequences_take_the_tasks_in_turn_and_keep_their_index(libero):
    few, all_of_them = libero(sequences=2).sequences(), libero().sequences()
    assert few == all_of_them[:20]
    assert [sequence.index for sequence in all_of_them] == list(range(500))
    assert few[15].condition["start"] == 1
    assert few[15].subtasks[0].instruction.startswith("pick up the black bowl on the ramekin")


def test_every_suite_agrees_with_upstreams_parser_and_has_fifty_starts():
    import_robosuite()
    parse = package.import_module("envs.bddl_utils").robosuite_parse_problem
    assert [len(suite) for suite in tasks.suites().values()] == [10, 10, 10, 10, 90]
    assert len(tasks.by_name()) == 130
    for task in tasks.by_name().values():
        theirs = parse(str(task.bddl))
        kinds = theirs["fixtures"] | theirs["objects"]
        things = {name: kind for kind in kinds for name in kinds[kind]}
        assert task.problem() == theirs["problem_name"]
        assert task.things().items() < things.items()
        assert len(task.things()) == len(things) - 1  # the table or the floor
        assert len(task.init_states()) == tasks.STARTS


def test_a_login_node_needs_no_simulator_and_the_import_leaves_home_alone(assets, tmp_path):
    code = (
        "benchmark.sequences(), benchmark.identity()\n"
        "assert not {'mujoco', 'robosuite', 'libero.libero', 'h5py'} & set(sys.modules)\n"
        "from sweepgate.benchmarks.libero import package\n"
        "package.import_module('utils')\n"
    )
    done = python(code, tmp_path, LIBERO_ASSETS=str(assets))
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert not (tmp_path / ".libero").exists()


def test_assets_that_cannot_be_downloaded_get_a_message(tmp_path):
    done = python("", tmp_path)
    assert "SweepgateError: benchmark.root is not set" in done.stderr
    assert "could not be downloaded" in done.stderr
    assert not (tmp_path / ".libero").exists()


def test_an_earlier_download_is_used(libero, assets, tmp_path, monkeypatch):
    (tmp_path / ".cache/libero").mkdir(parents=True)
    (tmp_path / ".cache/libero/assets").symlink_to(assets)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("LIBERO_ASSETS", raising=False)
    assert libero(root=None).root == tmp_path / ".cache/libero/assets"


@pytest.mark.parametrize(
    "lost", ["textures/light-gray-plaster.png", "stable_scanned_objects/plate/texture.png"]
)
def test_a_missing_asset_is_named(libero, linked_assets, lost):
    (linked_assets / lost).unlink()
    with pytest.raises(SweepgateError, match=f"lacks 1 .*{lost}"):
        libero(root=linked_assets)


def test_identity_follows_the_assets_and_not_their_place(libero, spatial, linked_assets):
    (linked_assets / "textures/unused.png").touch()
    assert libero(root=linked_assets).identity() == spatial.identity()
    (linked_assets / "textures/light-gray-plaster.png").unlink()
    (linked_assets / "textures/light-gray-plaster.png").write_bytes(b"another")
    assert libero(root=linked_assets).identity()["assets"] != spatial.identity()["assets"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"suites": ["spatial"]}, "did you mean 'libero_spatial'"),
        ({"suites": ["libero_spatial", "libero_goal"]}, "libero_goal.*wine_bottle"),
        ({"sequences": 51}, "from 1 to 50"),
        ({"sequences": "chains.json"}, "from 1 to 50"),
        ({"options": {"sead": 7}}, "did you mean 'seed'"),
        ({"options": {"seed": -1}}, "seed: -1 is not valid; give a whole number from 0"),
        ({"options": {"starts": "plain"}}, "valid: reset, stored"),
        ({"options": {"textures": "dark"}}, "valid: linear, native"),
        ({"root": "no/such/folder"}, "benchmark.root: .* does not exist"),
        ({"renderer": "tiny"}, "MuJoCo has no 'tiny'"),
    ],
)
def test_bad_settings_are_refused(libero, settings, message):
    with pytest.raises(SweepgateError, match=message):
        libero(**settings)


def test_a_missing_package_gets_its_install_command(libero, monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(package, "version", absent)
    with pytest.raises(SweepgateError, match=r"pip install --no-deps hf-libero==0\.1\.6"):
        libero()

"""The loader files against their authors' own code, on tiny random models."""

import json
import os
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from sweepgate.base.digests import digest_path
from sweepgate.base.lazy import LazyDict
from sweepgate.benchmarks.libero.benchmark import Libero
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import Chunk
from sweepgate.contracts.resolve import resolve

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parent / "scripts"
LOADER = "package://sweepgate/policies/adapters/{}_checkpoint.py:load"
OFT_VARIANTS = {
    "l1": {},
    "diffusion": {"num_diffusion_steps_inference": 2, "unnorm_key": "libero_spatial"},  # with FiLM
    "tokens": {"num_images_in_input": 1},
}


def interpreter(variable):
    if not os.environ.get(variable):
        pytest.skip(f"${variable} names no interpreter that has the authors' code")
    return os.environ[variable]


def adapter(preset):
    return resolve(Contract.model_validate(preset), Libero.conventions, None).adapter()


def shown(preset):
    """What the preset serves for two observations of LIBERO."""
    random, served = np.random.default_rng(0), []
    for thing, top in (("bowl", 256), ("plate", 32)):  # noise of one brightness looks all alike
        turn = random.normal(size=4)
        native = LazyDict(
            agentview_image=random.integers(top, size=(256, 256, 3), dtype=np.uint8),
            robot0_eye_in_hand_image=random.integers(256, size=(256, 256, 3), dtype=np.uint8),
            robot0_eef_pos=random.random(3),
            robot0_eef_quat=turn / np.linalg.norm(turn),
            robot0_gripper_qpos=random.random(2),
            robot0_joint_pos_sin=np.zeros(7),
            robot0_joint_pos_cos=np.ones(7),
            instruction=f"Pick up the {thing}",
        )
        served.append(dict(adapter(preset).observation(native)))
    return served


def make(factory, python, script, preset, variants):
    """A folder with each variant's checkpoint and, as `<variant>.npy`, the authors' chunks."""
    root, served = factory.mktemp(preset), shown(preset)
    np.savez(root / "shown.npz", **{key: [each[key] for each in served] for key in served[0]})
    if preset == "openvla_oft":  # its harness takes the model's code from ./prismatic
        find = "import importlib.util as u; print(u.find_spec('prismatic').origin)"
        origin = subprocess.check_output([python, "-c", find], text=True).strip()
        (root / "prismatic").symlink_to(Path(origin).parent)
    offline = {"HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": str(root / "modules")}
    command = [python, SCRIPTS / script, root, *variants]
    subprocess.run(command, check=True, cwd=root, env=os.environ | offline)
    return root


def assert_acts_as_the_authors(policy, preset, expected, seed, steps):
    assert not np.array_equal(*expected)
    for _ in range(2):  # an episode does not depend on the one before
        policy.reset(seed)
        chunks = [policy.act(observation) for observation in shown(preset)]
        np.testing.assert_array_equal(chunks, expected, strict=True)
    assert adapter(preset).chunk(chunks[0], Chunk).actions.shape == (steps, 7)
    with pytest.raises(Exception, match="`contract: "):
        policy.act({"agentview_image": np.zeros((8, 8, 3), np.uint8), "instruction": "lift"})


@pytest.fixture(scope="module")
def openvla(tmp_path_factory):
    python = interpreter("OPENVLA_PYTHON")
    return python, make(tmp_path_factory, python, "tiny_openvla.py", "openvla", ["openvla"])


@pytest.fixture(scope="module")
def oft(tmp_path_factory):
    python = interpreter("OPENVLA_OFT_PYTHON")
    return python, make(tmp_path_factory, python, "tiny_openvla.py", "openvla_oft", OFT_VARIANTS)


def test_openvla_acts_as_its_authors_harness(opened, openvla):
    python, root = openvla
    with opened(policy=LOADER.format("openvla"), python=python, weights=str(root / "openvla")) as p:
        assert_acts_as_the_authors(p, "openvla", np.load(root / "openvla.npy"), 1, steps=1)


def test_openvla_does_not_guess_between_statistics(opened, tmp_path):
    python = interpreter("OPENVLA_PYTHON")
    (tmp_path / "config.json").write_text(json.dumps({"norm_stats": {"bridge": {}, "droid": {}}}))
    with (
        pytest.raises(Exception, match=r"unnorm_key: .* statistics for bridge, droid"),
        opened(policy=LOADER.format("openvla"), python=python, weights=str(tmp_path)),
    ):
        pass


@pytest.mark.parametrize("variant", OFT_VARIANTS)
def test_oft_acts_as_its_authors_harness_and_leaves_the_checkpoint_alone(opened, oft, variant):
    python, root = oft
    before = digest_path(root / variant)
    keys = {"python": python, "weights": str(root / variant), "options": OFT_VARIANTS[variant]}
    with opened(policy=LOADER.format("openvla_oft"), **keys) as policy:
        expected = np.load(root / f"{variant}.npy")
        assert_acts_as_the_authors(policy, "openvla_oft", expected, 1, steps=8)
        if variant == "l1":
            one_camera = {k: v for k, v in shown("openvla_oft")[0].items() if k != "wrist_image"}
            with pytest.raises(Exception, match="num_images_in_input is 2"):
                policy.act(one_camera)
    assert digest_path(root / variant) == before


def test_oft_refuses_the_causal_attention_of_stock_transformers(opened, oft, tmp_path):
    find = "import importlib.util as u; print(u.find_spec('transformers').origin)"
    stock = subprocess.check_output([interpreter("OPENVLA_PYTHON"), "-c", find], text=True)
    (tmp_path / "transformers").symlink_to(Path(stock.strip()).parent)
    python, root = oft
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{python}" "$@"\n')
    wrapper.chmod(0o755)
    with (
        pytest.raises(Exception, match="fork of transformers"),
        opened(policy=LOADER.format("openvla_oft"), python=str(wrapper), weights=str(root / "l1")),
    ):
        pass


@pytest.mark.parametrize("preset", ["pi0", "pi05"])
def test_openpi_acts_as_its_servers_policy_and_follows_the_seed(opened, tmp_path_factory, preset):
    python, config = interpreter("OPENPI_PYTHON"), f"{preset}_libero"
    root = make(tmp_path_factory, python, "tiny_openpi.py", preset, [config])
    loader = files("sweepgate") / "policies/adapters/openpi_checkpoint.py"
    keys = {"weights": str(root / config), "options": {"loader": str(loader), "config": config}}
    expected = np.load(root / f"{config}.npy")
    with opened(policy=f"{SCRIPTS}/tiny_openpi.py:load", python=python, **keys) as policy:
        assert_acts_as_the_authors(policy, preset, expected, 0, steps=5)
        policy.reset(2**40 + 1)
        assert not np.array_equal(policy.act(shown(preset)[0]), expected[0])


def test_openpi_asks_for_its_config(opened, tmp_path):
    python = interpreter("OPENPI_PYTHON")
    (tmp_path / "params").mkdir()
    with (
        pytest.raises(Exception, match="such as pi05_libero"),
        opened(policy=LOADER.format("openpi"), python=python, weights=str(tmp_path)),
    ):
        pass

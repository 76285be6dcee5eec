import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import open_policy

SCRIPTS = Path(__file__).parent / "scripts"
# A GR00T checkout holds one release. Each is known by its server's file and a word in it.
GR00T = {
    "gr00t-n1.5": ("gr00t/eval/service.py", "as_npy"),
    "gr00t-n1.6": ("gr00t/policy/server_client.py", "encode_custom_classes"),
    "gr00t-n1.7": ("gr00t/policy/server_client.py", "msgpack_numpy"),
}
KEYS = {
    "openpi": ("observation/image", "observation/state"),
    "vla-eval": ("images/agentview", "states"),
    "gr00t": ("video.image", "state.state"),
}


@pytest.fixture(scope="session")
def toys():
    return SCRIPTS / "toys.py"


@pytest.fixture(scope="session")
def other_python(tmp_path_factory):
    """`$SWEEPGATE_TEST_PYTHON`, or else a new environment that holds numpy and nothing more."""
    if named := os.environ.get("SWEEPGATE_TEST_PYTHON"):
        return named
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for part in Path(np.__file__).parents[1].iterdir():
        if part.name in ("numpy", "numpy.libs"):
            (packages / part.name).symlink_to(part)
    return str(folder / "bin/python")


@pytest.fixture
def plain_benchmark():
    """As much of a benchmark as hosting asks for."""
    settings = SimpleNamespace(name="plain")
    no_teacher = dict.fromkeys(["teacher", "teacher_digest"], lambda: None)
    return SimpleNamespace(adopt=lambda model: model, settings=settings, **no_teacher)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs/policy.log"


@pytest.fixture
def opened(plain_benchmark, log):
    return lambda **keys: open_policy(Checkpoint(**keys), plain_benchmark, log)


def checkout_of(server):
    if server == "vla-eval":
        pytest.importorskip("vla_eval")
        return ""
    if server == "openpi":
        variable, folders = "OPENPI_ROOT", "openpi"
        file, word = "src/openpi/serving/websocket_policy_server.py", ""
    else:
        variable, folders, (file, word) = "GR00T_ROOT", "Isaac-GR00T*", GR00T[server]
    if word == "msgpack_numpy" and not importlib.util.find_spec(word):
        pytest.skip("msgpack-numpy is not installed")
    named = [Path(os.environ[variable])] if variable in os.environ else []
    for root in [*named, *sorted(Path.home().glob(folders))]:
        if (root / file).is_file() and word in (root / file).read_text():
            return str(root)
    pytest.skip(f"no checkout with the {server} server at ${variable} or ~/{folders}")


@pytest.fixture(scope="session")
def upstream():
    """The checkpoint's keys that serve a policy by upstream's code, and its observation's keys."""

    def keys(server, policy, weights=SCRIPTS, **options):
        scheme = server.partition("-n1")[0]
        script = [sys.executable, str(SCRIPTS / "upstream.py"), server, checkout_of(server)]
        serve = [*script, "{port}", policy, "{weights}", json.dumps(options)]
        return {"policy": f"{scheme}://", "serve": serve, "weights": str(weights)}, KEYS[scheme]

    return keys

import os

import pytest

# Tests fork workers from a process that may have rendered already, and a fork has none of the
# software renderer's threads. Without them, two test processes also share two cores fairly.
os.environ["LP_NUM_THREADS"] = "0"
os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working directory, with room beside it."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="module")
def shader_cache():
    """SAPIEN's shaders take 15 s to compile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MESA_SHADER_CACHE_DISABLE")
        yield

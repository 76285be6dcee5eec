"""The π0 preset against openpi's own examples/libero/main.py, on the stock environment."""

import os
import runpy
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sweepgate.base.pickles import unpickle
from sweepgate.benchmarks._mujoco.stack import start_renderer
from sweepgate.benchmarks.libero import package, tasks
from sweepgate.contracts.model import Contract
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

DRAWER = 4  # the one task of Spatial whose resets draw a joint as well


class Finished(BaseException):
    """It passes upstream's `except Exception`."""


class Recorder:
    """A policy, and openpi's client. Its chunks are longer than what is executed."""

    def __init__(self, queries, episodes):
        self.queries, self.total, self.received = queries, queries * episodes, []

    def reset(self, seed):
        pass

    def act(self, observation):
        self.received.append({key: np.array(value) for key, value in observation.items()})
        return np.random.default_rng(len(self.received)).uniform(-1, 1, (10, 7)).astype("float32")

    def infer(self, observation):
        actions = self.act(observation)
        if len(self.received) == self.total:
            raise Finished
        if len(self.received) % self.queries == 0:
            raise RuntimeError("on to the next episode")
        return {"actions": actions}


def torch_load(path, weights_only):
    with zipfile.ZipFile(path) as archive:
        return unpickle(archive.open("archive/data.pkl"), path)


@pytest.fixture
def upstream_suites(assets, tmp_path, monkeypatch):
    """`libero.libero.benchmark`, which wants torch for `torch.load` alone."""
    start_renderer("auto")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", SimpleNamespace(load=torch_load))
        module = package.import_module("benchmark")
    config = tmp_path / "config.yaml"
    folder = package.folder()
    config.write_text(f"bddl_files: {folder}/bddl_files\ninit_states: {folder}/init_files\n")
    monkeypatch.setattr("libero.libero.config_file", str(config))
    monkeypatch.setattr("libero.libero._assets_path_cache", str(assets))
    return module


@pytest.fixture
def example(upstream_suites, monkeypatch):
    root = Path(os.environ.get("OPENPI_ROOT", "~/openpi")).expanduser()
    if not (root / "examples/libero/main.py").exists():
        pytest.skip("there is no checkout of openpi at $OPENPI_ROOT or ~/openpi")
    monkeypatch.syspath_prepend(root / "packages/openpi-client/src")
    monkeypatch.setitem(sys.modules, "tyro", SimpleNamespace())  # its command line
    monkeypatch.setattr(upstream_suites, "task_orders", [[DRAWER]])
    return runpy.run_path(str(root / "examples/libero/main.py"))["eval_libero"].__globals__


def test_tasks_and_instructions_are_upstreams(upstream_suites):
    for suite, ours in tasks.suites().items():
        theirs = upstream_suites.get_benchmark(suite)().tasks
        assert [(t.name, t.subtask.instruction) for t in ours] == [t[:2] for t in theirs]


@pytest.mark.parametrize(
    ("queries", "episodes"), [(2, 1), pytest.param(3, 2, marks=pytest.mark.slow)]
)
def test_pi0_receives_what_openpi_sends(libero, example, monkeypatch, tmp_path, queries, episodes):
    benchmark = libero(options={"seed": 7}, max_steps=5 * (queries - 1) + 1)
    resolution = resolve(Contract.model_validate({"preset": "pi0"}), benchmark.conventions, None)
    ours = Recorder(queries, episodes)
    with Runner(benchmark) as runner:
        for start in range(episodes):
            runner.evaluate(ours, resolution, benchmark.sequence(benchmark.tasks[DRAWER], start))

    theirs, opened, make = Recorder(queries, episodes), [], example["OffScreenRenderEnv"]
    example["OffScreenRenderEnv"] = lambda **settings: opened.append(make(**settings)) or opened[0]
    client = example["_websocket_client_policy"]
    monkeypatch.setattr(client, "WebsocketClientPolicy", lambda host, port: theirs)
    with pytest.raises(Finished):
        example["eval_libero"](example["Args"](video_out_path=str(tmp_path)))
    opened[0].close()

    assert len(ours.received) == len(theirs.received) == queries * episodes
    for query, (got, sent) in enumerate(zip(ours.received, theirs.received, strict=True)):
        assert got.keys() == sent.keys()
        for key, value in sent.items():
            assert (got[key].dtype, got[key].shape) == (value.dtype, value.shape)
            assert got[key].tobytes() == value.tobytes(), f"{key} differs in query {query}"
    assert theirs.received[0]["observation/image"].std() > 10

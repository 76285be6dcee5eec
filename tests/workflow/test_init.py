"""`sweepgate init`, for each benchmark."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from calvin_support import calvin_root
from support import shared

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.load import load_campaign
from sweepgate.cli import main
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner

ROOTS = {"calvin": calvin_root, "libero": lambda: shared("data/libero/assets"), "skills": None}


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "policy.py").write_text("mine")
    assert main(["init", str(tmp_path)]) == 1
    assert "policy.py exists already" in capsys.readouterr().err
    assert main(["init", str(tmp_path / "policy.py")]) == 1
    assert "cannot be written to" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["policy.py"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ROOTS)
def test_the_stub_plays_its_benchmark(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    root = []
    if ROOTS[name]:
        Path("root").symlink_to(ROOTS[name]())
        root = ["--root", "root"]
    assert main(["init", "mine", "--benchmark", name, *root]) == 0
    monkeypatch.chdir("mine")
    campaign = load_campaign(Path("campaign.yaml"))
    benchmark = load_benchmark(campaign.benchmark)
    with (
        Runner(benchmark) as runner,
        closing(Evaluator(runner, campaign.checkpoints["mine"], Path("log"))) as evaluator,
    ):
        limited = replace(evaluator.resolution, max_steps=3)
        (rollout,) = evaluator.play(benchmark.sequences()[0], 0, limited)
    assert (rollout.error, rollout.steps) == (None, 3)

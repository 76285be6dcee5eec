"""Faults that appear only once the gates have passed."""

import shutil
from contextlib import suppress

import pytest
from campaigns import new_run, pass_gates, plan, rows
from zoo.faults import DEMO, SCRIPTED, campaign, own

from sweepgate.base.errors import SweepgateError
from sweepgate.report.aggregate import aggregate
from sweepgate.sweep import store
from sweepgate.sweep.journal import Journal
from sweepgate.sweep.shard import run_shard

pytestmark = pytest.mark.slow


def cleared(folder, checkpoint, fault=None, sequences=5):
    cameras = checkpoint is not SCRIPTED
    made = campaign(checkpoint, fault, cameras, benchmark={"sequences": sequences})
    run = new_run(folder, made | {"teacher": None})
    pass_gates(run)
    [shard] = plan(run)
    return run, shard


def test_another_model_library(tmp_path, monkeypatch):
    installed = tmp_path / "site-packages" / "stub_model_library-0.dist-info"
    installed.mkdir(parents=True)
    monkeypatch.syspath_prepend(installed.parent)

    def install(version):
        (installed / "METADATA").write_text(f"Name: stub-model-library\nVersion: {version}\n")

    install("1.0")
    run, shard = cleared(tmp_path, own("library_dependent"), sequences=1)
    install("2.0")
    with pytest.raises(SweepgateError, match="another version of the model's libraries"):
        run_shard(run, *shard, last_try=False)
    assert not store.shard_files(run, "ours")
    install("1.0")
    run_shard(run, *shard)
    assert store.shard_files(run, "ours")


def test_a_swallowed_exception(tmp_path, monkeypatch):
    run, shard = cleared(tmp_path, SCRIPTED)
    append = Journal.append

    def until_the_disk_is_full(journal, *arguments, **keys):
        if len(journal.episodes()) == 2:
            raise OSError("No space left on device")
        append(journal, *arguments, **keys)

    monkeypatch.setattr(Journal, "append", until_the_disk_is_full)
    with suppress(Exception):
        run_shard(run, *shard)
    with pytest.raises(SweepgateError, match=r"lacks \d of its 5 episodes"):
        aggregate(run)


def test_errors_are_no_failures(tmp_path, monkeypatch):
    run, shard = cleared(tmp_path, SCRIPTED, "raises_in_one_of_five")
    monkeypatch.setenv("FLAKY_NODE", "1")
    run_shard(run, *shard)
    with suppress(SweepgateError):
        aggregate(run)
    assert [row["outcome"] for row in rows(run.results, "rollouts")] == ["success"] * 4 + ["error"]
    scores = {row["metric"]: row["value"] for row in rows(run.results, "summary")}
    assert scores["success_rate"] == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("frames_freeze", "froze"), ("frames_go_black", "black")],
)
def test_a_renderer_that_breaks_gives_errors(tmp_path, monkeypatch, fault, cause):
    run, shard = cleared(tmp_path, DEMO, fault, sequences=2)

    def errors():
        [(_, table)] = store.read_shards(store.shard_files(run, "ours"), actions=False)
        return table["error"].to_pylist()

    run_shard(run, *shard)
    assert errors() == [None, None]
    shutil.rmtree(run.results / "shards")
    monkeypatch.setenv("FROM_FRAME", "3")  # the node's check takes two
    run_shard(run, *plan(run)[0])
    assert cause in errors()[0]

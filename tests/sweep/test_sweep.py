"""The sweep: what runs, what reruns, and what survives."""

import faulthandler
import json
import multiprocessing
import shutil
from copy import deepcopy

import pyarrow.parquet as pq
import pytest
from campaigns import new_run, plan, rows, run_campaign, untimed
from support import ROOT
from toy_campaigns import TOY, toy

from sweepgate.analysis.scores import repeated_seeds
from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import read_manifest, write_manifest
from sweepgate.campaign import readiness
from sweepgate.cli import main
from sweepgate.gates import verdicts
from sweepgate.report import terminal
from sweepgate.report.aggregate import aggregate
from sweepgate.report.conclusion import conclude
from sweepgate.report.outdated import set_aside
from sweepgate.sweep import store
from sweepgate.sweep.journal import journals
from sweepgate.sweep.planner import Planner
from sweepgate.sweep.shard import run_shard

OPTIONS = {"folder": ".", "benchmark": f"{TOY}:Toy"}
CHECKPOINT = {"policy": "policy.py:load", "weights": "weights.bin", "options": OPTIONS}
CAMPAIGN = toy(
    benchmark={"sequences": 6, "max_steps": 50},
    seeds=[0, 1],
    checkpoints={"a": CHECKPOINT},
    sweep={"shard_size": 6},
)


@pytest.fixture(scope="module", autouse=True)
def no_trainer_is_writing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readiness, "QUIET_SECONDS", 0)
        yield


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    shutil.copy(ROOT / "tests" / "cued_policy.py", folder / "policy.py")
    (folder / "weights.bin").write_text("1")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return run_campaign(folder, CAMPAIGN)


@pytest.fixture
def finished(undisturbed, tmp_path, monkeypatch):
    """A copy of the finished campaign's folder, as a fresh clone is: elsewhere, with new times."""
    source = undisturbed.results.parents[1]
    shutil.copytree(source, tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
    (tmp_path / "played").write_text("")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def gated(finished):
    """The gates have passed, and no shard has run."""
    shutil.rmtree(finished / "results" / "test" / "shards")
    return finished


def changed(**changes):
    campaign = deepcopy(CAMPAIGN)
    for key, value in changes.items():
        campaign[key] = {**campaign[key], **value} if isinstance(value, dict) else value
    return campaign


def played(folder):
    return len((folder / "played").read_text().split())


def to_run(folder, campaign):
    """The checkpoints whose gates must run, and the episodes that the others lack."""
    run = new_run(folder, campaign)
    cleared = verdicts.cleared_checkpoints(run)
    episodes = [e for p in Planner(run).next_round() for shard in p.shards.values() for e in shard]
    return [name for name in run.campaign.checkpoints if name not in cleared], episodes


def test_each_planned_episode_is_there_once(undisturbed):
    table = rows(undisturbed.results, "rollouts")
    assert [(r["seed"], r["sequence"]) for r in table] == [(s, q) for s in (0, 1) for q in range(6)]
    assert len({r["start_digest"] for r in table}) == 6  # the seed has no say in the start
    assert len({r["trace_digest"] for r in table}) == 12
    assert conclude(undisturbed, jobs_failed=False) == 0


def test_sharding_and_cores_change_no_bit(undisturbed, gated):
    run = run_campaign(gated, changed(sweep={"shard_size": 7, "cores": 2}))
    assert untimed(run.results) == untimed(undisturbed.results)


def test_work_is_keyed_by_content(finished):
    assert to_run(finished, CAMPAIGN) == ([], [])
    assert to_run(finished, changed(sweep={"shard_size": 1, "gpus": 0})) == ([], [])
    gates, episodes = to_run(finished, changed(seeds=[0, 1, 2]))
    assert (gates, {e.seed for e in episodes}, len(episodes)) == ([], {2}, 6)
    (finished / "other.bin").write_text("2")
    two = changed(checkpoints={"b": {**CHECKPOINT, "weights": "other.bin"}})
    assert to_run(finished, two) == (["b"], [])
    assert to_run(finished, changed(benchmark={"max_steps": 51}))[0] == ["a"]
    for file, text in ("weights.bin", "3"), ("policy.py", "def load(weights, folder): ..."):
        before = (finished / file).read_text()
        (finished / file).write_text(text)
        assert to_run(finished, CAMPAIGN)[0] == ["a"]
        (finished / file).write_text(before)


def test_weights_that_change_under_a_run_are_refused(gated):
    run = new_run(gated, CAMPAIGN)
    shard = plan(run)[0]
    (gated / "weights.bin").write_text("newer")
    run_shard(run, *shard)
    assert "weights.bin, changed" in run.why_stopped("a") and not store.shard_files(run, "a")


def test_faults_become_errors_and_a_rerun_tries_those_alone(undisturbed, gated, capsys):
    faulthandler.disable()  # the worker aborts on purpose
    (gated / "cue").write_text("raise ok nan shape crash ok hang kill")
    campaign = changed(sweep={"shard_size": 12, "watchdog": 1.5})
    run = run_campaign(gated, campaign)
    as_played = sorted(rows(run.results, "rollouts"), key=lambda r: (r["sequence"], r["seed"]))
    errors = [r["error"] for r in as_played if r["outcome"] == "error"]
    causes = ["device-side assert", "NaN", "shape (1, 3)", "SIGABRT", "hung"]
    assert all(cause in error for cause, error in zip(causes, errors, strict=True))
    [score] = [
        r for r in rows(run.results, "summary") if r["metric"] == "success_rate" and not r["task"]
    ]
    assert score["value"] == 1
    assert conclude(run, jobs_failed=False) == 1
    assert "5 episodes of a ended in an error" in capsys.readouterr().err

    before = played(gated)
    again = run_campaign(gated, campaign)
    assert played(gated) - before == 5
    assert untimed(again.results) == untimed(undisturbed.results)
    assert len(rows(again.results, "errors")) == 6  # with the kill, which its job played again
    assert main(["verify", str(again.results)]) == 0


def test_a_killed_shard_resumes_despite_a_torn_write(undisturbed, gated, capsys):
    (gated / "cue").write_text("ok ok ok ok kill-job")
    run = new_run(gated, CAMPAIGN)
    job = multiprocessing.get_context("fork").Process(target=run_shard, args=(run, *plan(run)[0]))
    job.start()
    job.join()
    [journal] = journals(run, "a")
    assert len(journal.episodes()) == 4

    assert main(["status"]) == main(["status", "test"]) == 0
    status = capsys.readouterr().out
    assert all(words in status for words in ("4 of 12", "PARTIAL", "killed", "shard-a-"))

    journal.path.write_bytes(journal.path.read_bytes()[:-20])
    before = played(gated)
    again = run_campaign(gated, changed(sweep={"shard_size": 12}))
    assert played(gated) - before == 12 - 3
    assert untimed(again.results) == untimed(undisturbed.results)


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:3000] + bytes(8) + b[3008:]]
)
def test_a_damaged_shard_file_is_planned_again(finished, damage):
    path = store.shard_files(new_run(finished, CAMPAIGN), "a")[0]
    path.write_bytes(damage(path.read_bytes()))
    assert len(to_run(finished, CAMPAIGN)[1]) == 6


def test_aggregation_refuses_a_missing_episode_and_doubles_none(undisturbed, finished):
    run = new_run(finished, CAMPAIGN)
    first, second = store.shard_files(run, "a")
    shutil.copy(first, first.with_name("copy.parquet"))
    aggregate(run)
    assert untimed(run.results) == untimed(undisturbed.results)
    origin = store.origin_of(next(store.read_shards([second], actions=False))[1])
    store.write_shard(second, [], origin)
    with pytest.raises(SweepgateError, match="lacks 6 of its 12 episodes"):
        aggregate(run)


def test_the_breaker_stops_a_checkpoint_whose_first_shards_are_all_errors(undisturbed, gated):
    (gated / "cue").write_text("raise " * 12)
    campaign = changed(sweep={"shard_size": 5})
    run = run_campaign(gated, campaign)
    assert played(gated) == 10
    last = rows(run.results, "gates")[-1]
    assert (last["gate"], last["verdict"]) == ("breaker", "fail")
    assert "device-side assert" in last["message"]
    assert rows(run.results, "summary") == []
    assert conclude(run, jobs_failed=False) == 1
    (gated / "cue").unlink()
    assert untimed(run_campaign(gated, changed(sweep={"shard_size": 12})).results) == untimed(
        undisturbed.results
    )


def test_a_blocked_checkpoint_does_not_stop_the_others(undisturbed, finished):
    (finished / "broken.py").write_text("def load(weights): raise OSError('no such layer')")
    run = run_campaign(finished, changed(checkpoints={"b": {"policy": "broken.py:load"}}))
    assert untimed(run.results) == untimed(undisturbed.results)
    [blocking] = [g for g in rows(run.results, "gates") if g["verdict"] == "fail"]
    assert blocking["checkpoint"] == "b" and "no such layer" in blocking["message"]
    assert conclude(run, jobs_failed=False) == 1


def test_a_table_that_cannot_be_written_is_one_message(gated, capsys):
    run = new_run(gated, changed())
    set_aside(run.results)  # as when a run begins
    (run.results / "gates.parquet").mkdir()
    assert conclude(run, jobs_failed=True) == 1
    assert "gates.parquet cannot be written" in capsys.readouterr().err


def test_a_copied_folder_verifies_and_replays(finished, tmp_path_factory, capsys):
    copy = shutil.copytree(finished / "results" / "test", tmp_path_factory.mktemp("away") / "x")
    (finished / "policy.py").unlink()
    assert main(["verify", str(copy), "--replay", "3"]) == 0
    assert "3 episodes replay to the same traces" in capsys.readouterr().out


def test_verify_names_any_file_that_changed_or_is_missing(finished, capsys):
    folder = finished / "results" / "test"
    names = [*json.loads((folder / "manifest.json").read_text())["files"], "manifest.json"]
    assert sum(name.startswith("shards/") for name in names) == 2
    for name in names:
        sound = (folder / name).read_bytes()
        middle = len(sound) // 2
        (folder / name).write_bytes(
            sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :]
        )
        assert main(["verify", str(folder)]) == 1
        (folder / name).unlink()
        assert main(["verify", str(folder)]) == 1
        assert capsys.readouterr().err.count(name) == 2
        (folder / name).write_bytes(sound)


def test_verify_sees_through_digests_that_were_made_anew(finished, capsys):
    folder = finished / "results" / "test"
    summary = tables.read_table(folder / "summary.parquet")
    tables.write_table(
        folder / "summary.parquet",
        summary.set_column(summary.column_names.index("value"), "value", [[0.5] * len(summary)]),
    )
    manifest = read_manifest(folder)
    write_manifest(folder, manifest, [folder / name for name in manifest["files"]])
    assert main(["verify", str(folder)]) == 1
    assert "summary.parquet does not follow from the rollouts" in capsys.readouterr().err


def test_replay_finds_actions_that_are_not_the_episodes_own(finished, capsys):
    run = new_run(finished, CAMPAIGN)
    for path, shard in list(store.read_shards(store.shard_files(run, "a"), actions=True)):
        episodes = [[{**row, "actions": shard["actions"][0].as_py()}] for row in shard.to_pylist()]
        store.write_shard(path, episodes, store.origin_of(shard))
    aggregate(run)
    assert main(["verify", str(run.results), "--replay", "3"]) == 1
    assert "replays otherwise" in capsys.readouterr().err


def test_a_checkpoint_with_no_verdict_is_not_passed_over_in_silence(finished):
    run = new_run(finished, CAMPAIGN)
    verdicts.checkpoint_path(run, "a").unlink()
    with pytest.raises(SweepgateError, match="verdict of a gate for a is missing"):
        aggregate(run)


def test_the_terminal_says_when_seeds_repeat_each_other(undisturbed, capsys):
    table = pq.read_table(undisturbed.results / "rollouts.parquet")
    terminal.show_repeats(terminal.console(), repeated_seeds(table).to_pylist())
    assert not capsys.readouterr().out
    first = [row for row in table.to_pylist() if row["seed"] == 0]
    twice = table.from_pylist([*first, *({**row, "seed": 1} for row in first)], table.schema)
    terminal.show_repeats(terminal.console(), repeated_seeds(twice).to_pylist())
    assert "For a, some seeds gave identical episodes" in capsys.readouterr().out

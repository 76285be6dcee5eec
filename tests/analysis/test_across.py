from argparse import ArgumentParser

import numpy as np
import pyarrow as pa
import pytest

from sweepgate.analysis.results import load
from sweepgate.analysis.summary import summarize
from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import write_manifest
from sweepgate.base.tables import read_table, write_table
from sweepgate.cli import compare


def save(
    folder, table, mujoco="3.3.7", max_steps=None, contract=None, gpu=None, moved=0, blocked=None
):
    """The first `moved` sequences get another start."""
    frame = table.to_pandas()
    frame.loc[frame["sequence"] < moved, "start_digest"] = "moved"
    write_table(folder / "rollouts.parquet", pa.Table.from_pandas(frame).cast(table.schema))
    names = frame["checkpoint"].unique()
    manifest = {
        "campaign": {
            "campaign": folder.name,
            "benchmark": {"name": "robosuite", "max_steps": max_steps},
            "checkpoints": {name: {"contract": contract} for name in names},
        },
        "hardware": [{"node": folder.name, "cpu": "EPYC", "gpu": gpu}],
        "benchmark": {"identity": {"mujoco": mujoco}},
        "checkpoints": {
            name: {"weights_digest": name, "blocked": name == blocked} for name in names
        },
    }
    write_manifest(folder, manifest, [])
    return folder


@pytest.fixture
def run(capsys):
    def command(*words):
        compare.configure(parser := ArgumentParser())
        return compare.run(parser.parse_args(map(str, words))), capsys.readouterr().out

    return command


def test_what_differs_comes_before_the_comparison(rollouts, run, tmp_path):
    a = save(tmp_path / "a", rollouts({"x": [1] * 12}))
    changes = {"mujoco": "3.4", "max_steps": 50, "contract": {"action": {"execute": 5}}}
    status, text = run(a, save(tmp_path / "b", rollouts({"x": [0] * 12}), gpu="H100", **changes))
    listed, _, verdict = text.partition("Sequences paired: 12.")
    assert status == 0
    assert 'versions: benchmark.identity.mujoco: "3.3.7" in A, "3.4" in B' in listed
    assert "protocol: benchmark.max_steps: not set in A, 50 in B" in listed
    assert "contract: x: contract.action.execute: not set in A, 5 in B" in listed
    assert 'hardware: gpu: [] in A, ["H100"] in B' in listed and listed.count("hardware") == 1
    assert "A:x is better than B:x" in verdict


def test_a_difference_of_many_pairs_is_listed_once(rollouts, run, tmp_path):
    a = save(tmp_path / "a", rollouts({"x": [1], "y": [0]}))
    b = save(tmp_path / "b", rollouts({"z": [1]}), contract={"action": {"execute": 5}})
    _, text = run(a, b)
    assert text.count("execute") == 1 and "contract: x, y / z: contract.action.execute" in text


def test_a_campaign_cannot_be_told_from_itself(rollouts, run, tmp_path):
    folder = save(tmp_path / "a", rollouts({"x": [1, 0, 5], "y": [0, 2, 1]}, subtasks=5))
    _, text = run(folder, folder)
    assert "are the same" in text and "Left out" not in text
    assert text.count("cannot be told apart") == 2
    assert run(folder, folder, "--all-pairs")[1].count("cannot be told apart") == 4
    assert "chain_5" in run(folder, folder, "--tasks")[1]


def test_a_blocked_checkpoint_is_not_compared(rollouts, run, tmp_path):
    table = rollouts({"x": [1, 0], "y": [0, 1]})
    _, text = run(save(tmp_path / "a", table), save(tmp_path / "b", table, blocked="y"))
    assert "is left out, since a gate blocks it" in text
    assert "A:x - B:x" in text and "A:y" not in text and "B:y" not in text


def test_only_episodes_with_the_same_start_are_paired(rollouts, run, tmp_path):
    a = save(tmp_path / "a", rollouts({"x": [1] * 12}))
    b = save(tmp_path / "b", rollouts({"y": np.arange(10) >= 7}), moved=7)
    _, text = run(a, b, "--output", tmp_path / "out.parquet")
    assert "starts differ between A and B: 7" in text and "only one campaign has them: 2" in text
    row = read_table(tmp_path / "out.parquet").to_pylist()[0]
    assert (row["a"], row["b"], row["n"], row["difference"]) == ("A:x", "B:y", 3, 0)


@pytest.mark.parametrize(("tasks", "moved"), [(1, 1), (2, 0)])
def test_without_a_pair_each_campaign_stands_alone(rollouts, run, tmp_path, tasks, moved):
    a = save(tmp_path / "a", rollouts({"x": [2]}, subtasks=2))
    b = save(tmp_path / "b", rollouts({"x": [1]}, subtasks=2, tasks=tasks), moved=moved)
    status, text = run(a, b)
    assert status == 1
    assert "nothing is compared" in text and "B:x, S nominal average_length: 1 [" in text


def test_load_gives_the_tables_that_exist(rollouts, tmp_path):
    table = rollouts({"x": [1, 0]})
    write_table(save(tmp_path, table) / "summary.parquet", summarize(table))
    results = load(str(tmp_path))
    assert list(results.rollouts["outcome"]) == ["success", "failure"]
    assert results.summary["value"][0] == 0.5
    assert results.calibration is None
    assert results.manifest["benchmark"]["identity"] == {"mujoco": "3.3.7"}


def test_a_wrong_or_damaged_folder_is_explained(rollouts, run, tmp_path):
    with pytest.raises(SweepgateError, match="no result table"):
        load(tmp_path)
    with pytest.raises(SweepgateError, match=r"no rollouts\.parquet"):
        run(tmp_path, tmp_path)
    manifest = save(tmp_path, rollouts({"x": [1]})) / "manifest.json"
    manifest.write_text("{")
    with pytest.raises(SweepgateError, match=r"manifest\.json has changed"):
        run(tmp_path, tmp_path)
    manifest.unlink()
    assert "what differs between the campaigns is unknown" in run(tmp_path, tmp_path)[1]

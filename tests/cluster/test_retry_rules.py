"""What the next try gets, and what a journal survives. No cluster is needed."""

import resource

import campaigns
import pytest

from sweepgate.sweep.jobs import to_minutes
from sweepgate.sweep.journal import Journal
from sweepgate.sweep.shard import run_shard
from sweepgate.sweep.store import shard_files
from sweepgate.workflow.retries import Cause, LearnedNeeds, Note, cause_of, grown


@pytest.mark.parametrize(
    ("state", "note", "cause"),
    [
        ("TIMEOUT", Note("n"), Cause.TIME),
        ("TIMEOUT", None, Cause.TIME),
        ("OUT_OF_MEMORY", None, Cause.MEMORY),
        ("FAILED", Note("n"), Cause.MEMORY),
        ("FAILED", Note("n", Cause.FAULT), Cause.FAULT),
        ("FAILED", None, Cause.OTHER),
        ("CANCELLED", Note("n"), Cause.OTHER),
        ("NODE_FAIL", Note("n"), Cause.OTHER),
        ("PREEMPTED", Note("n", Cause.MEMORY), Cause.OTHER),
    ],
)
def test_the_cause(state, note, cause):
    assert cause_of(state, note) == cause


def test_growth_is_bounded():
    assert [grown(had, 10, None) for had in (10, 20, 40, 80)] == [20, 40, 80, 80]
    assert [grown(had, 10, 15) for had in (10, 15, 20)] == [15, 15, 20]


def test_slurms_durations():
    texts = "5:00", "2:00:00", "1-00:30:00", "infinite"
    assert list(map(to_minutes, texts)) == [5, 120, 1470, None]


def test_raised_needs_last_until_the_campaign_asks_for_other_amounts(tmp_path):
    def learned_needs(minutes):
        return LearnedNeeds(campaigns.new_run(tmp_path, campaigns.lift(sweep={"runtime": minutes})))

    first = learned_needs(10)
    for _ in range(5):
        first.grow("shard", "a", "runtime", had=10, limit=None)
    assert learned_needs(10).needs("shard", "a").runtime == 20
    assert learned_needs(10).needs("shard", "b").runtime == 10
    assert learned_needs(5).needs("shard", "a").runtime == 5


def test_a_failed_write_hides_no_later_record(tmp_path):
    journal = Journal.start(campaigns.new_run(tmp_path, idle(tmp_path)), "a", "0", {"node": "n"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (journal.path.stat().st_size + 20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            journal.append(["x" * 100])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    journal.append(["whole"])
    assert journal.episodes() == [["whole"]]
    journal.path.unlink()
    journal.append(["late"])
    assert not journal.path.exists()


@pytest.mark.slow
def test_a_second_copy_of_a_shard_leaves_its_file_alone(tmp_path):
    run = campaigns.new_run(tmp_path, idle(tmp_path))
    campaigns.pass_gates(run)
    [shard] = campaigns.plan(run)
    run_shard(run, *shard)
    [path] = shard_files(run, "a")
    filed = path.read_bytes()
    run_shard(run, *shard)
    assert path.read_bytes() == filed


def idle(folder):
    source = "class Idle:\n    def reset(self, seed): ...\n    def act(self, _): return [0.0] * 7\n"
    (folder / "idle.py").write_text(f"{source}def load(weights): return Idle()\n")
    return campaigns.lift(
        benchmark={"sequences": 1, "max_steps": 2},
        checkpoints={"a": {"policy": f"{folder}/idle.py:load"}},
    )

"""What planning and aggregating cost for a large CALVIN campaign. Needs $CALVIN_ROOT.

    python perf/scale.py              # 20 checkpoints x 5 seeds x 1,000 sequences
    python perf/scale.py --seeds 50   # ten times that

No episode is simulated: verdicts and shards are written directly, five rollouts an episode.
Planning is `snakemake --dry-run` with every shard missing, and again with none. Between the two,
the shards are read, as the head process reads them once after their round. Aggregation is the job's
own call, less the failure videos, whose number does not grow with the campaign.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweepgate.base.tables import write_table
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.native import Chunk
from sweepgate.gates import FIDELITY_GATES, verdicts
from sweepgate.gates.finding import Finding
from sweepgate.rollout.record import Rollout, pack_chunks
from sweepgate.run.inputs import Record
from sweepgate.run.planning import new_run
from sweepgate.run.run import Run
from sweepgate.sweep import store
from sweepgate.sweep.episodes import Episode, to_rows

SHARD_SIZE = 25
READ = """
import pathlib, sys
from sweepgate.run.run import Run
from sweepgate.sweep.planner import Planner
assert not Planner(Run.load(pathlib.Path(sys.argv[1]))).next_round()
"""
AGGREGATE = """
import pathlib, sys
from sweepgate.report import aggregate
from sweepgate.run.run import Run
aggregate.failure_videos = lambda *_: []
aggregate.aggregate(Run.load(pathlib.Path(sys.argv[1])))
"""


def measure(label: str, command: list[str], folder: Path) -> None:
    with (folder / "output.log").open("w") as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit((folder / "output.log").read_text()[-3000:])
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{label}: {seconds:.1f} CPU-seconds, {megabytes:,.0f} MB", flush=True)


def write_shards(run: Run, action_bytes: int) -> None:
    random = np.random.default_rng(0)
    rows = [
        row
        for s in load_benchmark(run.campaign.benchmark).sequences()
        for row in to_rows(
            "", Episode(0, s.suite, s.index), s, [Rollout(t, "success", 80) for t in s.subtasks]
        )
    ]
    template = pa.Table.from_pylist(rows, store.SHARD)
    last = template["subtask"].to_numpy() == 4
    for name in run.campaign.checkpoints:
        for seed in run.campaign.seeds:
            actions = random.uniform(-1, 1, (len(rows), max(action_bytes // 28, 1), 7)).astype(
                np.float32
            )
            columns = {
                "checkpoint": [name] * len(rows),
                "seed": [seed] * len(rows),
                "outcome": np.where(last & (random.random(len(rows)) < 0.3), "failure", "success"),
                "trace_digest": [f"{n:016x}" for n in random.integers(2**63, size=len(rows))],
                "actions": [pack_chunks([Chunk(each)]) for each in actions],
            }
            table = pa.table(
                {c: columns.get(c, template[c]) for c in store.SHARD.names}, schema=store.SHARD
            )
            for start in range(0, len(rows), 5 * SHARD_SIZE):
                path = store.shard_folder(run, name) / f"{seed}-{start}.parquet"
                origin = {store.ORIGIN_KEY: f'{{"run": "{run.id}"}}'}
                write_table(path, table.slice(start, 5 * SHARD_SIZE), origin)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--action-bytes", type=int, default=64, help="stored for each rollout")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "policy.py").write_text("def load(weights): ...")
        policy = {"policy": f"{folder}/policy.py:load"}
        campaign = Campaign.model_validate(
            {
                "campaign": "scale",
                "benchmark": {"name": "calvin", "cameras": []},
                "seeds": list(range(arguments.seeds)),
                "checkpoints": {f"step-{n}": policy for n in range(20)},
                "sweep": {"shard_size": SHARD_SIZE},
            }
        )
        (folder / "campaign.json").write_text(campaign.model_dump_json())
        run = new_run(campaign, folder / "results")
        run.save()
        for each in campaign.checkpoints:
            places = run.input_sources.of_checkpoint(campaign.checkpoints[each]).places
            run.history(each).add(Record(places=places))
        paths = [verdicts.fidelity_path(run, gate) for gate in FIDELITY_GATES]
        for path in paths + [verdicts.checkpoint_path(run, c) for c in campaign.checkpoints]:
            verdicts.write_verdict(path, [Finding("skipped", "not run here", gate="smoke")])
        episodes = 20 * arguments.seeds * 1000
        print(
            f"{episodes:,} episodes in {episodes // SHARD_SIZE:,} shards; {5 * episodes:,} rollouts"
        )
        snakefile = str(Path(__file__).parents[1] / "Snakefile")
        plan = [
            sys.executable,
            "-m",
            "snakemake",
            "-n",
            "-s",
            snakefile,
            "--configfile",
            "campaign.json",
        ]
        measure("planning, all missing", plan, folder)
        write_shards(run, arguments.action_bytes)
        measure("reading the shards", [sys.executable, "-c", READ, str(run.folder)], folder)
        measure("planning, none missing", plan, folder)
        measure("aggregating", [sys.executable, "-c", AGGREGATE, str(run.folder)], folder)


if __name__ == "__main__":
    main()

"""Whole campaigns with this checkout and with an earlier commit, one after the other.

    python perf/against.py a8af867 demo job scale best

`demo` is `make demo`, each side with its own campaign. `job` is the cost of one more job on the
numpy benchmark; `--profile slurm` sends those to a cluster on this machine, which must be idle.
`scale` is each side's perf/scale.py. `best` trains the demo policy, and sweeps 20 checkpoints on
100 starts of Lift: the earlier commit plays them all, which also shows how good the choice was.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq

from sweepgate.demo.examples import collect
from sweepgate.demo.train import FRAMES, train

ROOT = Path(__file__).parents[1].absolute()
JOBS = 21
IDLE = """
class Idle:
    def act(self, observation): return [0.0] * 4
def load(weights): return Idle()
"""
STEPS, CHECKPOINTS = 3000, 20


class Side:
    def __init__(self, root, folder, flags):
        self.root, self.folder, self.flags = root, folder, flags
        self.env = os.environ | {"PYTHONPATH": str(root / "src")}
        folder.mkdir()

    def run(self, campaign=None):
        """Its manifest, with the seconds of `wall` and `cpu`."""
        command = [sys.executable, "-m", "snakemake", *self.flags, "-s", self.root / "Snakefile"]
        if campaign:
            (self.folder / "campaign.json").write_text(json.dumps(campaign))
            command += ["--configfile", "campaign.json"]
        wall, cpu = time.monotonic(), self._cpu()
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        spent = {"wall": time.monotonic() - wall, "cpu": self._cpu() - cpu}
        if done.returncode:
            sys.exit(done.stderr[-3000:])
        folder = self.folder / "results" / (campaign["campaign"] if campaign else "demo")
        return json.loads((folder / "manifest.json").read_bytes()) | spent

    def _cpu(self):
        if "--profile" in self.flags:  # a cluster's jobs are no children of ours
            times = psutil.cpu_times()
            return times.user + times.nice + times.system
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime


def demo(then, now):
    old, new = then.run(), now.run()
    for label, each in ("then", old), ("now", new):
        gates, sweep = (each["cost"][part]["seconds"] for part in ("all_gates", "sweep"))
        print(
            f"demo, {label}: {each['wall']:.0f} s, {each['cpu']:.0f} CPU-seconds; "
            f"gates {gates:.0f} s, episodes {sweep:.0f} s"
        )
    print(f"demo: {new['wall'] / old['wall']:.0%} of the time")


def job(then, now):
    costs = []
    for side in then, now:
        (side.folder / "policy.py").write_text(IDLE)
        campaign = {
            "benchmark": {"name": f"{ROOT}/tests/toy.py:Toy", "sequences": JOBS},
            "checkpoints": {"a": {"policy": "policy.py:load"}},
        }
        one, many = (
            side.run(
                campaign | {"campaign": f"by-{size}", "sweep": {"shard_size": size, "gpus": 0}}
            )["cpu"]
            for size in (JOBS, 1)
        )
        costs.append(((many - one) / (JOBS - 1), one))
    for what, old, new in zip(("one more job", "a trivial campaign"), *costs, strict=True):
        print(f"{what}: {old:.2f} CPU-seconds then, {new:.2f} now: {new / old:.0%}")


def scale(then, now):
    for label, side in ("then", then), ("now", now):
        print(f"scale, {label}:", flush=True)
        subprocess.run([sys.executable, side.root / "perf/scale.py"], env=side.env, check=True)


def best(then, now):
    weights = now.folder / "weights"
    weights.mkdir()
    examples = collect(FRAMES, 0).with_mirror_images()
    for step, (_, network) in enumerate(train(examples, STEPS, 0), 1):
        if step % (STEPS // CHECKPOINTS) == 0:
            np.savez(weights / f"{step}.npz", **network.weights())
    campaign = {
        "campaign": "best",
        "benchmark": {
            "name": "robosuite",
            "sequences": 100,
            "cameras": ["agentview"],
            "max_steps": 40,
        },
        "teacher": {"source": "scripted"},
        "checkpoints": {
            "step": {"policy": "sweepgate.demo.policy:load", "weights": f"{weights}/*.npz"}
        },
    }
    new, old = now.run(campaign | {"sweep": {"goal": "best"}}), then.run(campaign)
    summary = pq.read_table(then.folder / "results/best/summary.parquet").to_pylist()
    rates = {r["checkpoint"]: r["value"] for r in summary if r["metric"] == "success_rate"}
    print("success on all starts:", *(f"{rate:.2f}" for rate in rates.values()))
    for label, each in ("then", old), ("now", new):
        gates, sweep = (each["cost"][part]["rollouts"] for part in ("all_gates", "sweep"))
        print(
            f"best, {label}: {each['cpu']:.0f} CPU-seconds; "
            f"{gates} rollouts of gates, {sweep} episodes"
        )
    [choice] = new["best"]
    print(
        f"best: {new['cpu'] / old['cpu']:.1%} of the CPU time; {choice} has {rates[choice]:.2f}, "
        f"and the best {max(rates.values()):.2f}"
    )


def main():
    rows = {row.__name__: row for row in (demo, job, scale, best)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("rows", nargs="+", choices=rows)
    parser.add_argument("--profile")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (old := Path(name, "checkout")).mkdir()
        archive = subprocess.check_output(["git", "archive", given.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        for root in old, ROOT:
            subprocess.run([sys.executable, "-m", "compileall", "-q", root / "src"], check=True)

        def flags(root):
            return ["--profile", root / "profiles" / given.profile] if given.profile else ["-c2"]

        sides = [
            Side(root, Path(name, label), flags(root))
            for root, label in ((old, "then"), (ROOT, "now"))
        ]
        for row in given.rows:
            rows[row](*sides)
            sys.stdout.flush()


if __name__ == "__main__":
    main()

"""CPU time of every gate: each fidelity gate in a process of its own, and then a checkpoint's.

python perf/gate_cost.py config/examples/calvin.yaml --sample 50

With `--sample`, it also plays that many sequences of the first checkpoint, and gives the gates'
share of a sweep of a series of 3 checkpoints × 3 seeds × the campaign's sequences.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sweepgate.campaign.load import load_campaign
from sweepgate.gates import FIDELITY_GATES, verdicts
from sweepgate.gates.context import Context
from sweepgate.run.planning import new_run

CHECKPOINTS, SEEDS = 3, 3
JOB = """
import pathlib, sys
from sweepgate.gates import registry, running
from sweepgate.run.run import Run
run, name = Run.load(pathlib.Path(sys.argv[1])), sys.argv[2]
if name in run.campaign.checkpoints:
    running.run_checkpoint_gates(run, name)
else:
    running.run_campaign_gates(run, [registry.BY_ID[name]])
"""


def cost(run, name, path):
    child = subprocess.Popen([sys.executable, "-c", JOB, run.folder, name])
    _, _, usage = os.wait4(child.pid, 0)
    findings, seconds = verdicts.read_findings(path(run, name)), usage.ru_utime + usage.ru_stime
    print(f"{name}: {seconds:.1f} CPU-seconds, {sum(f.rollouts for f in findings)} rollouts")
    for f in findings:
        print(f"  {f.gate}, {f.verdict}, {f.kind}, {f.task}, {f.seconds:.1f} s: {f.message}")
    return seconds


def sweep_seconds(run, name, sample):
    """Of one checkpoint and one seed."""
    with closing(Context(run, name)) as context:
        sequences = context.benchmark.sequences()
        context.evaluator.play(sequences[0])  # start-up is not counted for the sweep
        chosen, began = sequences[:: max(len(sequences) // sample, 1)], time.process_time()
        for sequence in chosen:
            context.evaluator.play(sequence)
        return (time.process_time() - began) * len(sequences) / len(chosen)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("--sample", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = new_run(load_campaign(options.campaign), Path(folder))
        run.save()
        run.logs.mkdir(parents=True)
        once = sum(cost(run, g, verdicts.fidelity_path) for g in FIDELITY_GATES)
        if options.sample:
            name = next(iter(run.campaign.checkpoints))
            each = cost(run, name, verdicts.checkpoint_path)
            gates = once + each
            sweep = CHECKPOINTS * SEEDS * sweep_seconds(run, name, options.sample)
            print(f"gates {gates:.0f} CPU-seconds, sweep {sweep:.0f}: {gates / sweep:.2%}")


if __name__ == "__main__":
    main()

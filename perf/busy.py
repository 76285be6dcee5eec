"""How much of the time a job keeps its model busy, if that waits 50 ms a query, as on a GPU.

    python perf/busy.py

The stand-in is the demo policy on Lift, behind a lock, since one GPU answers one query at a time.
The time counts from the sweep's first query to its last.
"""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import sweepgate

STAND_IN = """
import fcntl, os, time
from sweepgate.demo.policy import load as load_demo, read_image

class Waiting:
    def __init__(self, policy):
        self.policy, self.file = policy, open(os.environ["QUERIES"], "a", buffering=1)

    def answer(self, observations):
        answers = [self.policy.act(each) for each in observations]
        fcntl.flock(self.file, fcntl.LOCK_EX)
        began = time.time()
        time.sleep(0.05 * len(answers))
        print(began, time.time(), file=self.file)
        fcntl.flock(self.file, fcntl.LOCK_UN)
        return answers

    def act(self, observation):
        return self.answer([observation])[0]

class Batching(Waiting):
    act_batch = Waiting.answer

def load(weights, batches):
    return (Batching if batches else Waiting)(load_demo(weights))
"""


def share_busy(cores, batches):
    checkpoint = {"policy": "policy.py:load", "options": {"batches": batches}}
    campaign = {
        "campaign": f"{cores}-{batches}",
        "benchmark": {
            "name": "robosuite",
            "sequences": 100,
            "cameras": ["agentview"],
            "max_steps": 40,
        },
        "checkpoints": {
            "a": checkpoint | {"weights": "package://sweepgate/demo/weights/step-6000.npz"}
        },
        "sweep": {"cores": cores, "shard_size": 100},
    }
    rollouts = sweepgate.evaluate(campaign, "--cores", str(cores)).rollouts
    spans = np.loadtxt(os.environ["QUERIES"])[::-1]
    calls = np.searchsorted(
        np.cumsum(np.round((spans[:, 1] - spans[:, 0]) / 0.05)), rollouts["queries"].sum()
    )
    began, ended = spans[: calls + 1].T
    return (ended - began).sum() / (ended[0] - began[-1]), list(rollouts["trace_digest"])


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("policy.py").write_text(STAND_IN)
        os.environ["QUERIES"], first = str(Path(folder, "queries")), None
        for cores, batches in (1, False), (4, False), (4, True):
            share, traces = share_busy(cores, batches)
            first = first or traces
            how = "one model" if batches or cores == 1 else "a model each"
            same = "the same traces" if traces == first else "OTHER TRACES"
            print(f"simulators: {cores}, {how}: busy {share:.0%} of the time; {same}", flush=True)


if __name__ == "__main__":
    main()

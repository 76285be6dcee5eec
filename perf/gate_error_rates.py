"""How often smoke and anchor block, on outcomes drawn from known rates."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from anchor_support import anchor_of, blocked, simulate

from sweepgate.gates._smoke.sequential import Trial, decide
from sweepgate.gates.smoke import MAX_EPISODES

RUNS = 2000
ANCHOR_EPISODES = 50
# The authors' true rates, ours, and the sequences of each task.
ANCHOR_CASES = {
    "one task at 70%, equal": ([0.7], [0.7], 50),
    "ten tasks at 98%, equal": ([0.98] * 10, [0.98] * 10, 50),
    "ten tasks at 50-98%, equal": (np.linspace(0.5, 0.98, 10), np.linspace(0.5, 0.98, 10), 50),
    "one of ten from 98% to 58%, 20 sequences": ([0.98] * 10, [0.58] + [0.98] * 9, 20),
    "one of ten from 98% to 58%, 50 sequences": ([0.98] * 10, [0.58] + [0.98] * 9, 50),
    "one of ten from 98% to 20%, 20 sequences": ([0.98] * 10, [0.2] + [0.98] * 9, 20),
}


def smoke_run(random, claimed, true):
    trials = []
    while len(trials) < MAX_EPISODES and decide(trials) == "undecided":
        trials.append(Trial(claimed, random.random() < true))
    return decide(trials) == "rejected", len(trials)


def anchor_run(random, theirs, ours, starts):
    anchor = anchor_of(random.binomial(ANCHOR_EPISODES, theirs), ANCHOR_EPISODES)
    findings, played = simulate(random, ours, anchor, starts)
    return bool(blocked(findings)), len(played)


def show(label, run, *case):
    random = np.random.default_rng(0)
    share, episodes = np.mean([run(random, *case) for _ in range(RUNS)], axis=0)
    print(f"{label:50} blocked {share:6.1%}, {episodes:5.1f} episodes")


if __name__ == "__main__":
    for claimed, true in [(0.9, 0.9), (0.9, 0.81), (0.9, 0.5), (0.9, 0.2), (0.9, 0), (0.5, 0.5)]:
        show(f"smoke: expect {claimed:.0%}, true {true:.0%}", smoke_run, claimed, true)
    for label, case in ANCHOR_CASES.items():
        show(f"anchor: {label}", anchor_run, *case)

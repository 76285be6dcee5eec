"""What `sweep.goal: best` saves and loses, and how true the winner's score is.

    python perf/best.py [--trials 200] [--curves rising peaked flat]

Each trial draws every checkpoint's outcomes on 500 starts from a known curve, and gives them to the
product's own planning and analysis. Starts differ in difficulty: 30% of the variance is shared.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from sweepgate.analysis.best import choose_best
from sweepgate.analysis.candidates import Candidates
from sweepgate.campaign import readiness
from sweepgate.campaign.model import Campaign
from sweepgate.run.planning import new_run
from sweepgate.sweep.order import Planned
from sweepgate.sweep.outcomes import Outcomes
from sweepgate.sweep.rounds import select
from sweepgate.sweep.selection import looks

TOY = Path(__file__).parents[1].absolute() / "tests" / "toy.py"
STARTS, SHARED = 500, 0.3
CURVES = {
    "rising": lambda x, random: 0.1 + 0.75 * (1 - np.exp(-4 * x)),
    "s-shaped": lambda x, random: 0.05 + 0.8 / (1 + np.exp(-12 * (x - 0.35))),
    "peaked": lambda x, random: 0.2 + 0.6 * np.exp(-(((x - 0.6) / 0.3) ** 2)),
    "flat": lambda x, random: 0.5 + 0 * x,
    "jagged": lambda x, random: 0.1 + 0.75 * (1 - np.exp(-4 * x)) + random.normal(0, 0.02, len(x)),
}


def make_run(count):
    Path("policy.py").write_text("def load(weights): ...")
    for step in range(1, count + 1):
        Path(f"of{count}-{step}.txt").write_text(str(step))
    campaign = {
        "campaign": "best",
        "benchmark": {"name": f"{TOY}:Toy", "sequences": STARTS},
        "checkpoints": {"step": {"policy": "policy.py:load", "weights": f"of{count}-*.txt"}},
        "sweep": {"goal": "best"},
    }
    return new_run(Campaign.model_validate(campaign))


def by_rounds(run, planned, won):
    """Which episodes were played, and the last selection."""
    [series], played = run.series, np.zeros_like(won)
    while True:
        outcomes = {
            name: Outcomes(have, have & False, np.where(have, own, np.nan), own * np.nan, have)
            for name, have, own in zip(series.checkpoints, played, won, strict=True)
        }
        selection = select(run, series, planned, outcomes)
        wanted = [planned.first(selection.starts[n]) | (n in selection.whole) for n in outcomes]
        if not (wanted & ~played).any():
            return played, selection
        played = played | wanted


def halving(won, random):
    """Successive halving from 20 starts: the winner's row, and the episodes."""
    alive, size, played = np.arange(len(won)), 20, np.zeros(len(won))
    while len(alive) > 1:
        played[alive] = min(size, STARTS)
        means = won[alive, :size].mean(axis=1) + 1e-9 * random.random(len(alive))
        alive, size = alive[np.argsort(-means)[: (len(alive) + 1) // 2]], 2 * size
    played[alive] = STARTS
    return alive[0], played.sum()


def honest(run, planned, won, played, used):
    [series], (rows, sequences) = run.series, np.nonzero(played)
    constants = {"suite": "reach", "variant": "nominal", "task": "reach", "uncertain": False}
    constants |= {"seed": 0, "subtask": 0, "subtasks": 1, "trace_digest": "0"}
    rollouts = pa.table(
        {name: pa.repeat(value, len(rows)) for name, value in constants.items()}
        | {"checkpoint": np.array(series.checkpoints)[rows], "sequence": sequences}
        | {"outcome": np.where(won[played], "success", "failure")}
    )
    stopped = {name for name, own in zip(series.checkpoints, played, strict=True) if not own.all()}
    candidates = Candidates({"step": series.checkpoints}, stopped, looks=len(looks(STARTS)))
    [row] = choose_best(rollouts, candidates, {"step": planned.starts[:used]}).to_pylist()
    return row


def trial(run, planned, rates, random):
    names = run.series[0].checkpoints
    noise = SHARED**0.5 * random.normal(size=STARTS)
    noise = noise + (1 - SHARED) ** 0.5 * random.normal(size=(len(rates), STARTS))
    won, figures = noise < ndtri(rates)[:, None], {}
    played, selection = by_rounds(run, planned, won)
    for goal, own, used in ("best", played, selection.used), ("all", won | True, 0):
        row = honest(run, planned, won, own, used)
        truth = rates[names.index(row["checkpoint"])]
        figures[goal] = [
            own.sum(),
            rates.max() - truth,
            row["value"] - truth,
            row["observed"] - truth,
            row["low"] <= truth <= row["high"],
            names[rates.argmax()] in row["may_be_best"],
        ]
    winner, episodes = halving(won, random)
    return figures | {"halving": [episodes, rates.max() - rates[winner]]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--curves", nargs="+", choices=CURVES, default=list(CURVES))
    parser.add_argument("--checkpoints", nargs="+", type=int, default=[20, 50])
    given = parser.parse_args()
    readiness.QUIET_SECONDS = 0
    print(
        "| curve | checkpoints | way | fewer episodes | regret | bias | raw bias | covered | set |"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for count in given.checkpoints:
            planned = Planned(run := make_run(count))
            for curve in given.curves:
                random, places = np.random.default_rng(0), np.linspace(0, 1, count)
                trials = [
                    trial(run, planned, CURVES[curve](places, random), random)
                    for _ in range(given.trials)
                ]
                for way in trials[0]:
                    episodes, *rest = np.mean([each[way] for each in trials], axis=0)
                    cells = [f"{100 * value:.2f}" for value in rest[:3]]
                    cells += [f"{value:.1%}" for value in rest[3:]]
                    saving = f"{count * STARTS / episodes:.1f}×"
                    print(
                        "|", " | ".join([curve, str(count), way, saving, *cells]), "|", flush=True
                    )


if __name__ == "__main__":
    main()

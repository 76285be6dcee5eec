"""A campaign's episodes through the sweep's own functions, without its gates and files."""

from contextlib import closing

import pyarrow as pa

from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.summary import summarize
from sweepgate.base.tables import ROLLOUTS
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner
from sweepgate.sweep.episodes import Sequences, planned_episodes, to_rows


class Study:
    """Policies of `flawed_policies` on the `skills` benchmark."""

    def __init__(self, folder, flaws, diagnostics, **benchmark):
        policies = {f: {"policy": "flawed_policies:load", "options": {"flaw": f}} for f in flaws}
        settings = {"name": "skills", "cameras": [], **benchmark}
        campaign = Campaign.model_validate(
            {
                "campaign": "study",
                "benchmark": settings,
                "checkpoints": policies,
                "diagnostics": diagnostics,
            }
        )
        self.rollouts = pa.Table.from_pylist(list(_rows(campaign, folder / "log")), ROLLOUTS)
        assert self.rollouts["error"].drop_null().to_pylist() == []
        self.summary = summarize(self.rollouts, "stages" in diagnostics)
        self.diagnoses = diagnose(self.rollouts, self.summary).to_pylist()
        # `pytest -s` shows the figures that docs/reference/diagnostics.md gives.
        by = ["suite", "variant", "metric"]
        print(self.summary.to_pandas().pivot_table("value", by, "checkpoint").round(2).to_string())
        print(*(f"{row['checkpoint']}: {row['message']}" for row in self.diagnoses), sep="\n")

    def value(self, checkpoint, metric, variant="nominal", suite=None):
        wanted = {"checkpoint": checkpoint, "metric": metric, "variant": variant}
        wanted |= {"suite": suite} if suite else {}
        rows = [row for row in self.summary.to_pylist() if wanted.items() <= row.items()]
        (value,) = {row["value"] for row in rows}
        return value

    def named(self, checkpoint):
        own = (row for row in self.diagnoses if row["checkpoint"] == checkpoint)
        return {(row["suite"], row["diagnosis"]) for row in own}


def _rows(campaign, log):
    benchmark = load_benchmark(campaign.benchmark)
    sequences = Sequences(benchmark)
    with Runner(benchmark) as runner:
        for name, checkpoint in campaign.checkpoints.items():
            with closing(Evaluator(runner, checkpoint, log)) as evaluator:
                for episode in planned_episodes(campaign, benchmark):
                    sequence = sequences.of(episode)
                    yield from to_rows(name, episode, sequence, evaluator.play(sequence))

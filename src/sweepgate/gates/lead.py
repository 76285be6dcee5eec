"""A series' lead: a checkpoint on which all gates have run, and whose findings the others share."""

from pathlib import Path

from sweepgate.base.model import Strict
from sweepgate.gates.clearance import Clearance
from sweepgate.run.answers import Answers, answers_path
from sweepgate.run.histories import INPUTS, History
from sweepgate.run.keys import CheckpointKeys
from sweepgate.run.layout import Layout


class Lead(Strict):
    """It outlasts its weights, and its place in the campaign."""

    name: str
    run: str
    weights: str | None  # as the campaign named them
    keys: CheckpointKeys
    layout: Layout
    verdict: str  # the file of its findings, within the results
    clearance: Clearance

    def history(self, results: Path) -> History:
        return History(results / INPUTS / self.keys.filed_as / self.keys.history)

    def answers(self, results: Path) -> Answers | None:
        return Answers.load(answers_path(self.history(results).folder, self.keys.episodes))

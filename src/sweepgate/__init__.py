"""Gated evaluation of robot policies."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweepgate.base.errors import CampaignFailed, SweepgateError
from sweepgate.base.shipped import shipped

if TYPE_CHECKING:
    from collections.abc import Mapping

    from sweepgate.analysis.results import Results
    from sweepgate.cli.evaluation import Evaluation

__all__ = ["SNAKEFILE", "CampaignFailed", "SweepgateError", "evaluate", "load", "start"]

SNAKEFILE = str(shipped() / "Snakefile")  # for a `module` statement in another workflow


def load(folder: str | Path) -> Results:
    """A campaign's tables, `results/<campaign>`, as pandas DataFrames, with its manifest."""
    from sweepgate.analysis import results  # here, so that no job pays for importing pandas

    return results.load(folder)


def start(campaign: str | Path | Mapping[str, Any], *flags: str) -> Evaluation:
    """Begin a campaign, as `sweepgate run` does in the working directory, and return at once.

    Args:
        campaign: Its file, or what that would hold.
        flags: For Snakemake, as in `"--profile", "slurm"`.

    Raises:
        SweepgateError: If a key of the campaign is wrong.
    """
    from sweepgate.cli.evaluation import Evaluation

    return Evaluation(campaign, flags)


def evaluate(campaign: str | Path | Mapping[str, Any], *flags: str) -> Results:
    """As `start`, but wait for the tables. Raises `CampaignFailed` if a gate blocks."""
    return start(campaign, *flags).result()

"""A results folder belongs to one campaign file, and to one run at a time."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from sweepgate.base.documents import read_yaml
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locked
from sweepgate.run.checkpoint_list import CheckpointList
from sweepgate.run.run import LOCK

SCRATCH = Path(".snakemake", "sweepgate")  # for the file of a campaign that a program gives


def campaign_file(name: str, files: Iterable[str | Path]) -> str | None:
    """The last of Snakemake's config files that gives the campaign this name."""
    return next((os.path.relpath(file) for file in reversed([*files]) if _names(file, name)), None)


def check_owner(name: str, results: Path, file: str | None) -> None:
    """A file that was moved, or that now has another name, has given the folder up."""
    owner = CheckpointList.load(results).owner
    if owner and Path(owner).is_relative_to(SCRATCH):
        return
    if file and owner and _names(owner, name) and read_yaml(Path(owner)) != read_yaml(Path(file)):
        raise SweepgateError(
            f"{file} and {owner} both say `campaign: {name}`, and {results} holds the results "
            f"of {owner}. Give this one another name; or, to take the other's place, delete that"
        )


def claim(results: Path, until: ExitStack) -> None:
    try:
        until.enter_context(locked(results / LOCK, wait=False))
    except BlockingIOError:
        raise SweepgateError(
            f"another run is at work in {results}; wait for it, or rename this campaign"
        ) from None


def _names(file: str | Path, name: str) -> bool:
    with suppress(SweepgateError):
        document = read_yaml(Path(file))
        return isinstance(document, dict) and str(document.get("campaign")) == name
    return False

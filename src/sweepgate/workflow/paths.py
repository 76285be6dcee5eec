"""The few paths that Snakemake writes into shell commands.

It quotes them as Python would, or not at all, and SLURM reads `%` and `\\` in a log's path. Paths
and text in the campaign are not among them: jobs read those from the saved run.
"""

import re
import sys
from pathlib import Path

from sweepgate.base.errors import SweepgateError

PLAIN = r"\w@+=:,./~-"


def check_python() -> None:
    """Snakemake starts every script with this path unquoted, on any machine."""
    _check("the Python environment", sys.executable, PLAIN, "Install it elsewhere")


def check_for_cluster(workdir: Path, snakefile: Path, cache: Path) -> None:
    for what, path, remedy in (
        ("the working directory", workdir, "Rename it, or give another with -d"),
        ("the Snakefile", snakefile, "Move the checkout"),
        ("Snakemake's cache", cache, "Set XDG_CACHE_HOME to another folder"),
    ):
        _check(what, str(path), f" {PLAIN}", remedy)


def _check(what: str, path: str, allowed: str, remedy: str) -> None:
    if found := sorted(set(re.findall(f"[^{allowed}]", path))):
        raise SweepgateError(
            f"the path of {what}, {path}, holds {' and '.join(map(repr, found))}, which Snakemake "
            f"would not pass to a job as plain text. {remedy}"
        )

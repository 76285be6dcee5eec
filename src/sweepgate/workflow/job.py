"""What every job's script does round its one call."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.run.run import RESULTS, RUNS, Run


def run_of(wildcards: Any) -> Run:
    return Run.load(RESULTS / wildcards.campaign / RUNS / wildcards.run)


@contextmanager
def job(snakemake: Any) -> Iterator[Run]:
    """Send all output, native libraries' too, to the job's log, and leave a failure's cause."""
    with Path(snakemake.log[0]).open("a") as log:
        for stream in sys.stdout, sys.stderr:
            os.dup2(log.fileno(), stream.fileno())
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("sweepgate").setLevel(logging.INFO)
    run = run_of(snakemake.wildcards)
    try:
        yield run
    except Exception as error:
        note = f"{snakemake.rule} failed: {describe(error)} (see {snakemake.log[0]})"
        with suppress(OSError):
            (run.folder / f"{snakemake.rule}.failure").write_text(note)
        if isinstance(error, SweepgateError):
            sys.exit(str(error))
        raise

"""`--logger sweepgate`: a line for each stage of a campaign, in place of Snakemake's narration.

Warnings and errors pass. Snakemake's own log, in `.snakemake/log/`, stays whole.
"""

import logging
import sys

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from sweepgate.gates import DRAWING_JOB

STAGES = {
    "fidelity_gates": "Checking the simulator and the data",
    "checkpoint_gates": "Checking {name}",
    "aggregate": "Writing the tables and the report",
    "join": "Joining the benchmarks' tables",
}
# The summary at the end of a run names a failed job's cause and its log.
NOISE = ("RuleException", "Exiting because a job execution failed", "At least one job did not")


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = False
    has_filter = False
    has_formatter = False
    needs_rulegraph = False

    def emit(self, record: logging.LogRecord) -> None:
        if line := self._line(record):
            sys.stderr.write(f"{line}\n")

    def _line(self, record: logging.LogRecord) -> str | None:
        event, facts = getattr(record, "event", None), vars(record)
        if self.common_settings.verbose:
            return self.format(record)
        if event == LogEvent.JOB_INFO:  # the head counts the episodes of the shards
            if self.common_settings.dryrun:  # and says what would run
                return None
            wildcards = dict(facts["wildcards"])
            line = STAGES.get(facts["rule_name"], "").format(**wildcards)
            if wildcards.get("name") == DRAWING_JOB:
                line = "Checking the simulator's frames"
            label = wildcards.get("campaign", "").split("/")[2:]  # if it has several benchmarks
            return f"[{label[0]}] {line}" if line and label else line
        if event == LogEvent.JOB_ERROR:
            return f"A job failed; see {', '.join(facts['log'])}"
        if record.levelno < logging.WARNING:
            return None
        return None if record.getMessage().startswith(NOISE) else self.format(record)

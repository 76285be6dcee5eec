"""Asking SLURM's commands."""

import getpass
import os
import re
import subprocess
from dataclasses import dataclass

QUERY_SECONDS = 60
# A user's defaults, such as SQUEUE_PARTITION, would hide jobs, which then count as gone.
FILTERS = ("SQUEUE_", "SCANCEL_", "SINFO_", "SACCT_")
# Such as QOSMaxSubmitJobPerUserLimit. The words "job submit limit" come with every other limit too.
SUBMIT_LIMIT = re.compile(r"\w*(?:Max|Grp)Submit\w*")
NO_CONTROLLER = re.compile(
    "Unable to contact slurm controller|Socket timed out|temporarily una|Zero Bytes were"
    "|backup controller in standby"
)


def ask(*command: str) -> str | None:
    """What one of SLURM's commands prints; None if it fails."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(FILTERS)}
    try:
        return subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=QUERY_SECONDS, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def rows(*command: str) -> list[list[str]]:
    """An answer with `|` between its columns; no rows if the command fails."""
    return [line.split("|") for line in (ask(*command) or "").splitlines() if line.strip()]


def queue_states(name: str) -> dict[str, str] | None:
    """Of every task of that name, in one query that needs no accounting; None without an answer."""
    answer = ask("squeue", "-ah", "--states=all", "--array", "-o%i %T", f"--name={name}")
    return None if answer is None else dict(line.split() for line in answer.splitlines())


def user_has_no_job() -> bool:
    return ask("squeue", "-ah", "-o%i", f"--user={getpass.getuser()}") == ""


class Refused(Exception):
    """`sbatch` did not take a job. The message is SLURM's own reason, on one line."""

    def __init__(self, output: str) -> None:
        noise = r"^(sbatch: )?(error: )?(allocation failure: |Batch job submission failed: )?"
        lines = (re.sub(noise, "", line).strip() for line in output.splitlines())
        super().__init__("; ".join(filter(None, lines)) or "sbatch failed without a message")

    @property
    def submit_limit(self) -> str | None:
        """The name of the limit on queued jobs, if that is what stands in the way."""
        found = SUBMIT_LIMIT.search(str(self))
        return found[0] if found else None

    @property
    def is_temporary(self) -> bool:
        """The same job may be taken later."""
        return bool(self.submit_limit or NO_CONTROLLER.search(str(self)))


@dataclass(frozen=True)
class Accepted:
    stdout: str
    stderr: str  # where `--test-only` says when and where the job would start


def sbatch(command: list[str], script: str) -> Accepted:
    """Run a command that calls `sbatch`, in this process's environment. It raises `Refused`."""
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True)
    except OSError as error:
        raise Refused(str(error)) from error
    if done.returncode or "submission failed" in done.stderr:  # a site's wrapper may return 0
        raise Refused(done.stderr or done.stdout)
    return Accepted(done.stdout, done.stderr)

"""The lines that say which jobs were submitted, and why others wait."""

import math
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable

from sweepgate.base import slurm

SUBMITTED_SECONDS = 30  # between lines about one rule; under a limit, its jobs go one by one
REPEAT_SECONDS = 600  # before a reason is given again
LOOK_SECONDS = (10, 60)  # between queries: in the minute after a submission, and later
IDS_SHOWN = 3
MORE_TIME = (
    "more time is asked for than is allowed, so this wait will not end: press Ctrl-C, and lower "
    "sweep.runtime or set max_runtime in the profile"
)
# The first pattern that matches SLURM's reason gives its meaning.
MEANINGS = {
    "^Resources": "the nodes that fit are busy",
    "^Priority": "other jobs are ahead",
    "^JobArrayTaskLimit": "as many run as submitit-parallelism allows",
    "PartitionTimeLimit|MaxWall": MORE_TIME,
    "Max.*Per(Job|Node)|QOSMin|PartitionConfig|PartitionNodeLimit|BadConstraints": (
        "the request is outside a limit for a single job, so this wait will not end: press Ctrl-C, "
        "and change the campaign's sweep or the profile"
    ),
    "not permitted|NotAllowed|Invalid(Account|QOS)": (
        "the account or QOS may not run there, so this wait will not end: press Ctrl-C, and change "
        "the profile"
    ),
    "Grp.*(Minutes|Wall)": "the allocation is used up: ask the site for more",
    "^(QOS|Assoc|Max)": "as much runs as your account or QOS allows",
    "^Partition(Down|Inactive)": "the partition starts no jobs at present",
    "^ReqNodeNotAvail|^Nodes required": "the nodes that fit are down or reserved",
    "^JobHeld|held": "release it with `scontrol release`",
    "^BeginTime": "a requeued job pauses before it starts again",
}


def explain(reason: str) -> str:
    meaning = next((text for key, text in MEANINGS.items() if re.search(key, reason)), None)
    return f"{reason} ({meaning})" if meaning else reason


class QueueOutput:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._told: dict[str, float] = defaultdict(lambda: -math.inf)  # by rule or reason
        self._counts: Counter[str] = Counter()  # of the jobs not yet told of, by rule
        self._ids: dict[str, list[str]] = defaultdict(list)
        self._looked = self.last_submission = clock()

    def submitted(self, rule: str, slurm_id: str, count: int = 1) -> None:
        if not self._counts and self._clock() - self.last_submission > LOOK_SECONDS[0]:
            self._looked = self._clock()  # a new job has no reason to wait yet
        self.last_submission = self._clock()
        self._counts[rule] += count
        self._ids[rule].append(slurm_id)

    def tell_submitted(self) -> None:
        for rule in [rule for rule in self._counts if self._is_due(rule, SUBMITTED_SECONDS)]:
            count, ids = self._counts.pop(rule), self._ids.pop(rule)
            shown = ", ".join(ids if len(ids) <= IDS_SHOWN else [ids[0], "...", ids[-1]])
            _say(f"Submitted {_jobs(count)} of {rule} to SLURM ({shown})")

    def tell_unsubmitted(self, count: int, refusal: slurm.Refused) -> None:
        limit = refusal.submit_limit
        if self._is_due(limit or str(refusal), REPEAT_SECONDS):
            why = f"{limit} (as many are queued as the site allows)" if limit else refusal
            _say(f"Waiting to submit {_jobs(count)}: {why}")

    def tell_pending(self, name: str) -> None:
        """Why the queued jobs of that name have not started."""
        now, (soon, later) = self._clock(), LOOK_SECONDS
        if now - self._looked < (soon if now - self.last_submission < later else later):
            return
        self._looked = now
        pending = slurm.rows("squeue", "-ahr", "--states=PENDING", "-o%r", f"--name={name}")
        for reason, count in Counter(row[0] for row in pending).most_common():
            if reason != "None" and self._is_due(reason, REPEAT_SECONDS):
                _say(f"Waiting for SLURM to start {_jobs(count)}: {explain(reason)}")

    def _is_due(self, topic: str, seconds: float) -> bool:
        if due := self._clock() - self._told[topic] >= seconds:
            self._told[topic] = self._clock()
        return due


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"


def _say(line: str) -> None:
    sys.stderr.write(f"{line}\n")  # in one write, since Snakemake's threads print too

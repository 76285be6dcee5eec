"""All the gates on one campaign of the zoo."""

import re
from dataclasses import dataclass

from campaigns import new_run, pass_gates

from sweepgate.gates import verdicts


@dataclass(frozen=True)
class Examined:
    findings: list

    @property
    def blocked_by(self):
        return list(dict.fromkeys(finding.gate for finding in self.findings if finding.blocks))

    @property
    def alarms(self):
        """What the user is shown."""
        shown = (each for each in self.findings if each.verdict in ("fail", "warn"))
        return [f"{each.gate}: {each.message}\n{each.headline}" for each in shown]

    def names(self, cause):
        return any(re.search(cause, alarm, re.DOTALL) for alarm in self.alarms)


def examine(folder, campaign):
    run = new_run(folder, campaign)
    pass_gates(run)
    return Examined(verdicts.findings_so_far(run))

"""CPU time of the three fidelity gates, each in its own process as in the workflow.

python perf/gate_cost.py config/examples/calvin.yaml
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sweepgate.campaign.load import load_campaign
from sweepgate.gates import FIDELITY_GATES, verdicts
from sweepgate.run.run import Run

GATE = """
import pathlib, sys
from sweepgate.gates.running import run_fidelity_gate
from sweepgate.run.run import Run
run_fidelity_gate(Run.load(pathlib.Path(sys.argv[1])), sys.argv[2])
"""

with tempfile.TemporaryDirectory() as folder:
    run = Run.new(load_campaign(Path(sys.argv[1])), Path(folder))
    run.save()
    for gate in FIDELITY_GATES:
        child = subprocess.Popen([sys.executable, "-c", GATE, run.folder, gate])
        _, _, usage = os.wait4(child.pid, 0)
        findings = verdicts.read_findings(verdicts.fidelity_path(run, gate))
        rollouts = sum(finding.rollouts for finding in findings)
        print(f"{gate}: {usage.ru_utime + usage.ru_stime:.1f} CPU-seconds, {rollouts} rollouts")
        for finding in findings:
            print(f"  {finding.verdict}, {finding.kind}, {finding.task}: {finding.message}")

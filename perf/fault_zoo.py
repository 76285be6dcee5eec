"""The fault zoo's table: each fault, the gate that blocks it, whether it is named, and the cost."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
os.environ["LP_NUM_THREADS"] = "0"  # a fork has none of the software renderer's threads

from noise import gpu_noise  # noqa: E402
from zoo.examine import examine  # noqa: E402
from zoo.faults import FAULTS  # noqa: E402


def gated(fault, faulty, options):
    with tempfile.TemporaryDirectory() as folder, gpu_noise() if options.noise else nullcontext():
        campaign = fault.make(Path(folder), faulty)
        before = sum(os.times()[:4])
        examined = examine(Path(folder), campaign)
    for alarm in examined.alarms if options.verbose else ():
        print(f"    {'fault' if faulty else 'twin'}, {alarm}", file=sys.stderr)
    return examined, sum(os.times()[:4]) - before


def row(fault, options):
    """Caught, named, twin blocked, and the table's cells."""
    if fault.proofs:
        pytest = [sys.executable, "-m", "pytest", "-q", *fault.proofs]
        done = subprocess.run(pytest, cwd=ROOT, capture_output=True, text=True)
        shown = done.returncode == 0 and "skipped" not in done.stdout
        return shown, False, False, ["by design" if shown else "not shown", "", "", "", ""]
    examined, seconds = gated(fault, True, options)
    # A gate that could not finish blocks too, but has caught nothing.
    caught = any(finding.blocks and finding.kind == "defect" for finding in examined.findings)
    cured = [finding.gate for finding in examined.findings if finding.clearance.isolate]
    caught = caught or bool(cured)
    named = examined.names(fault.cause)
    twin = [] if options.no_twins else gated(fault, False, options)[0].blocked_by
    cells = [
        ", ".join(examined.blocked_by) or (f"cured by {cured[0]}" if cured else "none"),
        "yes" if named else "no",
        str(sum(finding.rollouts for finding in examined.findings)),
        f"{seconds:.0f}",
        "not run" if options.no_twins else ", ".join(twin) or "passes",
    ]
    return caught, named, bool(twin), cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("--no-twins", action="store_true")
    parser.add_argument("--noise", action="store_true", help="±1 in frames, 1e-6 in answers")
    parser.add_argument("--verbose", action="store_true", help="print the gates' messages")
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"no such fault: {', '.join(unknown)}; choose from {', '.join(FAULTS)}")
    print("| fault | blocked by | cause named | rollouts | CPU seconds | healthy twin |")
    print("| --- | --- | --- | --- | --- | --- |")
    listed, false_alarms = [], 0
    for name in options.faults or FAULTS:
        caught, named, false_alarm, cells = row(FAULTS[name], options)
        false_alarms += false_alarm
        listed += [(caught, caught and named)] * FAULTS[name].listed
        print(
            f"| `{name}`{'' if FAULTS[name].listed else ' +'} | {' | '.join(cells)} |", flush=True
        )
    caught, named = (sum(pair[side] for pair in listed) for side in (0, 1))
    print(f"\nOf {len(listed)} reported faults, {caught} are blocked or impossible,")
    print(f"and a gate blocks {named} with the cause named. Twins blocked: {false_alarms}.")
    return int(false_alarms > 0)


if __name__ == "__main__":
    raise SystemExit(main())

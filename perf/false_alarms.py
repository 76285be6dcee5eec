"""Do the checkpoint gates block a healthy checkpoint, be it weak, stochastic or state-only?

Gates play at one seed whatever the campaign's are, so each run here gives the policy another stream
of noise. Gates that never load the policy cannot depend on it, and run once for each checkpoint.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from sweepgate.campaign.model import Campaign
from sweepgate.demo import policy
from sweepgate.gates import registry
from sweepgate.gates.context import Context
from sweepgate.gates.running import findings_of
from sweepgate.run.planning import new_run

sys.path.insert(0, str(Path(__file__).absolute().parents[1] / "tests"))

WEIGHTS = sorted(Path(policy.__file__).with_name("weights").glob("*.npz"))
NOISE = 0.1
# The options of `zoo.policies.noisy`, for policies that get half as many streams.
OTHERS = {
    "unseeded": {"noise": NOISE, "seeded": False},
    "state-only": {"noise": NOISE, "blind": True},
    "state-only-weak": {"noise": 0.6, "blind": True},
    "state-only-unseeded": {"noise": 0.3, "blind": True, "seeded": False},
}


def campaign(streams, teacher):
    def checkpoint(weights, stream, options):
        return {
            "policy": "zoo.policies:noisy",
            "weights": None if options.get("blind") else str(weights),
            "options": {"stream": stream, **options},
        }

    checkpoints = {}
    for stream in range(streams + 1):
        for path in WEIGHTS:
            noise = {"noise": NOISE if stream else 0.0}
            checkpoints[f"{path.stem}.{stream}"] = checkpoint(path, stream, noise)
        for name, options in OTHERS.items() if stream % 2 else ():
            checkpoints[f"{name}.{stream}"] = checkpoint(WEIGHTS[-1], stream, options)
    return Campaign.model_validate(
        {
            "campaign": "false-alarms",
            "benchmark": {"name": "robosuite", "suites": ["Lift"], "max_steps": 40},
            "teacher": {"source": "scripted"} if teacher else None,
            "checkpoints": checkpoints,
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=20, help="of noise, for each checkpoint")
    parser.add_argument("--no-teacher", action="store_true")
    options = parser.parse_args()
    verdicts, seconds, runs = Counter(), Counter(), Counter()
    blocked = set()
    with tempfile.TemporaryDirectory() as folder:
        run = new_run(campaign(options.streams, not options.no_teacher), Path(folder))
        run.save()
        run.logs.mkdir(parents=True)
        with closing(Context(run)) as shared:
            _ = shared.episodes
            for name in run.campaign.checkpoints:
                checkpoint, _, stream = name.partition(".")
                context = Context(run, name)
                context.runner = shared.runner  # a new simulator costs more than the gates
                for unit in registry.OF_A_CHECKPOINT:
                    if unit.alone or (stream != "0" and unit.scope == "series"):
                        continue
                    gate = unit.name
                    context.set_up_runner()
                    began = time.process_time()
                    findings = list(findings_of(unit, context))
                    found = {finding.verdict for finding in findings}
                    worst = next(v for v in ("fail", "warn", "pass", "skipped") if v in found)
                    verdicts[gate, checkpoint, worst] += 1
                    seconds[gate] += time.process_time() - began
                    runs[gate] += 1
                    print(f"{name} {gate} {worst} {time.process_time() - began:.1f}", flush=True)
                    for finding in findings:
                        if finding.blocks:
                            blocked.add(name)
                            print(f"{name}, {gate}: {finding.message}", flush=True)
                context.evaluator.close()
    for (gate, checkpoint, verdict), count in sorted(verdicts.items()):
        print(f"{gate:14} {checkpoint:20} {verdict:8} {count:3}")
    print(f"{len(blocked)} of {len(run.campaign.checkpoints)} runs are blocked")
    for gate, total in seconds.items():
        print(f"{gate:14} {total / runs[gate]:.1f} CPU-seconds a run")
    return int(bool(blocked))


if __name__ == "__main__":
    raise SystemExit(main())

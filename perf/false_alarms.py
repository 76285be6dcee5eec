"""Do the checkpoint gates block a demo checkpoint that has the right contract?

Gates play at one seed whatever the campaign's are, so each run here gives the policy another stream
of noise. Gates that never load the policy cannot depend on it, and run once for each checkpoint.
"""

import argparse
import importlib
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from sweepgate.campaign.model import Campaign
from sweepgate.demo import policy
from sweepgate.gates import CHECKPOINT_GATES
from sweepgate.gates.context import Context
from sweepgate.run.run import Run

WEIGHTS = sorted(Path(policy.__file__).with_name("weights").glob("*.npz"))
POLICY_FREE = ("fast_path", "fingerprint")
NOISE = 0.1


def load(weights, noise, stream):
    model = policy.load(weights, noise)
    reset = model.reset
    model.reset = lambda seed: reset(seed + 1_000_003 * stream)
    return model


def campaign(streams, teacher):
    checkpoints = {
        f"{path.stem}.{stream}": {
            "policy": f"{Path(__file__).absolute()}:load",
            "weights": str(path),
            "options": {"noise": NOISE if stream else 0.0, "stream": stream},
        }
        for stream in range(streams + 1)
        for path in WEIGHTS
    }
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
    with tempfile.TemporaryDirectory() as folder:
        run = Run.new(campaign(options.streams, not options.no_teacher), Path(folder))
        run.save()
        run.logs.mkdir(parents=True)
        with closing(Context(run)) as shared:
            _ = shared.episodes
            for name in run.campaign.checkpoints:
                checkpoint, _, stream = name.partition(".")
                context = Context(run, name)
                context.runner = shared.runner  # a new simulator costs more than the gates
                for gate in CHECKPOINT_GATES:
                    if stream != "0" and gate in POLICY_FREE:
                        continue
                    began = time.process_time()
                    findings = [*importlib.import_module(f"sweepgate.gates.{gate}").check(context)]
                    found = {finding.verdict for finding in findings}
                    worst = next(v for v in ("fail", "warn", "pass", "skipped") if v in found)
                    verdicts[gate, checkpoint, worst] += 1
                    seconds[gate] += time.process_time() - began
                    runs[gate] += 1
                    print(f"{name} {gate} {worst} {time.process_time() - began:.1f}", flush=True)
                    for finding in findings:
                        if finding.blocks:
                            print(f"{name}, {gate}: {finding.message}", flush=True)
                context.evaluator.close()
    for (gate, checkpoint, verdict), count in sorted(verdicts.items()):
        print(f"{gate:14} {checkpoint:10} {verdict:8} {count:3}")
    for gate, total in seconds.items():
        print(f"{gate:14} {total / runs[gate]:.1f} CPU-seconds a run")
    return int(any(verdict == "fail" for _, _, verdict in verdicts))


if __name__ == "__main__":
    raise SystemExit(main())

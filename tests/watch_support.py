"""`sweepgate run --watch` beside tests/trainer.py."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import trainer
from campaigns import BIN
from cluster_support import until
from toy_campaigns import toy, write

HELD = Path("results/.held")


def watch(*flags):
    command = [BIN / "sweepgate", "run", "c.yaml", "--watch", "--until-file", "run/done", "--json"]
    return subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, start_new_session=True)


def follow(count, seconds, *flags, kill=False, **keys):
    write({"policy.py": trainer.POLICY})
    campaign = toy({"step": {"weights": "run/checkpoints/*"}}, benchmark={"sequences": 30}, **keys)
    Path("c.yaml").write_text(json.dumps(campaign))
    watcher = watch(*flags)
    until(lambda: (HELD / "test/lock").exists(), watcher)
    training = subprocess.Popen([sys.executable, trainer.__file__, "run", str(count), str(seconds)])
    if kill:
        until(lambda: list(Path("results/test").glob("verdicts/step-*")), watcher)
        os.killpg(watcher.pid, signal.SIGKILL)
        watcher = watch(*flags)
    facts = json.loads(watcher.communicate()[0])
    assert (training.wait(), watcher.returncode, facts["ok"]) == (0, 0, True)
    # Only the winner may be left, if the trainer has deleted its own.
    [best] = facts["best"]
    assert all(best.removeprefix("step-") in str(left) for left in HELD.glob("**/*.npy"))
    return facts

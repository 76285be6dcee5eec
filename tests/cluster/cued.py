"""A policy, and a Lift, that do what files in the working directory tell them.

`hold`: a worker stops in its second episode until the test removes its file in `waiting/`.
`hungry`: in a job with less memory than this file says, it dies as under the OOM killer.
`odd-node`: on the node that this file names, the simulator's state is off.
"""

import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweepgate.base.recording.sweepgate_recorder import Notes, recording
from sweepgate.benchmarks.robosuite.benchmark import Robosuite

INSTRUCTION = 'lift "the" cube\'s $(touch marker) `touch marker` ../top'


def cue(name):
    """The file's text, or None. A cue is no input of the model, so it is read off the record."""
    with recording(Notes()), suppress(FileNotFoundError):
        return Path(name).read_text()


class Policy:
    episodes = 0

    def reset(self, seed):
        self.random = np.random.default_rng(seed)
        job = os.environ.get("SLURM_JOB_ID")
        if job is None or seed in (0, 1):  # those of the stored questions, which are no episodes
            return
        self.episodes += 1
        with Path("started").open("a") as log:
            log.write(f"{seed}\n")
        if hungry := cue("hungry"):
            memory = subprocess.check_output(["squeue", "-h", "-o%m", "--noconvert", f"-j{job}"])
            if int(memory.strip().rstrip(b"M")) < int(hungry):
                os.kill(os.getpid(), signal.SIGKILL)
        if self.episodes == 2 and cue("hold") is not None:
            waiting = Path("waiting", f"{job} {os.getpid()} {os.environ['SLURMD_NODENAME']}")
            waiting.touch()
            while cue(waiting) is not None:
                time.sleep(0.2)

    def act(self, observation):
        return self.random.uniform(-1, 1, 7)


def load(weights):
    assert weights is None or weights.read_text() == "weights"
    return Policy()


class Lift(Robosuite):
    def sequences(self):
        return [
            replace(sequence, subtasks=(replace(sequence.subtasks[0], instruction=INSTRUCTION),))
            for sequence in super().sequences()
        ]

    def simulator(self, view, fast=True):
        simulator = super().simulator(view, fast)
        if cue("odd-node") == os.environ.get("SLURMD_NODENAME", ""):
            state = simulator.state
            simulator.state = lambda: replace(state(), scene=state().scene + 1)
        return simulator

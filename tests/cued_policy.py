"""A benchmark's teacher with seeded noise, which misbehaves when a file in its folder says so.

`cue` holds a word for each coming episode; `played` gets a line for each.
"""

import os
import signal
import time
from pathlib import Path

import numpy as np


class Cued:
    def __init__(self, folder, teacher):
        self.folder, self.teacher = Path(folder), teacher

    def reset(self, seed):
        self.teacher.reset(seed)
        self.noise = np.random.default_rng(seed)
        self.fault = None
        if seed in (0, 1):  # those of the stored questions, which are no episodes
            return
        with (self.folder / "played").open("a") as played:
            played.write(f"{seed}\n")
        with (self.folder / "cue").open("a+") as cue:  # as an output, which no record holds
            cue.seek(0)
            self.fault, *faults = cue.read().split() or [None]
            cue.truncate(0)
            cue.write(" ".join(faults))

    def act(self, observation):
        action = np.array(self.teacher.act(observation), float)
        action[..., :3] += self.noise.normal(0, 0.02, 3)
        match self.fault:
            case "raise":
                raise RuntimeError("CUDA error: device-side assert")
            case "nan":
                return action * np.nan
            case "shape":
                return action[..., :-1]
            case "crash":
                os.abort()
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "kill-job":
                os.kill(os.getppid(), signal.SIGKILL)
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(60)
            case "idle":
                return action * 0
        return action


def load(weights, folder, benchmark="robosuite"):
    from sweepgate.benchmarks import load_benchmark
    from sweepgate.campaign.model import BenchmarkSettings

    return Cued(folder, load_benchmark(BenchmarkSettings(name=benchmark)).teacher())

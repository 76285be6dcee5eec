"""Small policies. They need numpy alone, and run on Python 3.8."""

import hashlib
import os
import random
import signal
import subprocess
import sys

import numpy as np


class Hashing:
    """Its chunk changes with any bit of what it is shown, and with its seed if it is `seeded`."""

    def __init__(self, weights, seeded=False):
        self.seeded, self.state = seeded, b""

    def reset(self, seed):
        self.state = str(seed).encode() if self.seeded else b""

    def act(self, observation):
        image, state = observation["image"], observation["state"]
        seen = repr((image.shape, image.dtype.str, state.shape, state.dtype.str)).encode()
        seen += image.tobytes() + state.tobytes() + observation["instruction"].encode()
        digest = hashlib.sha256(self.state + seen).digest()
        self.state = digest if self.seeded else b""
        return (np.frombuffer(digest[:28], np.uint8).reshape(4, 7) / 256 - 0.5).astype(np.float32)


class Noisy:
    def __init__(self, weights):
        pass

    def act(self, observation):
        return np.random.uniform(-0.5, 0.5, 7) * random.random()


class Probe:
    """Does what the observation's `do` names."""

    def __init__(self, weights, **options):
        self.weights, self.options, self.drawn = weights, options, np.random.rand()

    def act(self, observation):
        return getattr(self, observation["do"])(observation)

    def close(self):
        if "farewell" in self.options:
            self.weights.write_text(self.options["farewell"])

    def arguments(self, observation):
        return type(self.weights).__name__, str(self.weights), self.options

    def draw(self, observation):
        return self.drawn, random.random(), np.random.rand()

    def echo(self, observation):
        print("chatter", sys.stdin.read())
        os.write(1, b"\x00\xff raw chatter\n")
        observation["frame"][0] += 1
        return observation

    def surroundings(self, observation):
        return {"path": sys.path, "environ": dict(os.environ), "modules": list(sys.modules)}

    def spawn(self, observation):
        """A child that leaves the session and ignores polite requests to end."""
        script = "trap '' TERM; echo $$; exec sleep 600"
        child = subprocess.Popen(
            ["sh", "-c", script], start_new_session=True, stdout=subprocess.PIPE
        )
        return os.getpid(), int(child.stdout.readline())

    def fail(self, observation):
        raise ValueError("out of ideas")

    def crash(self, observation):
        if os.fork() == 0:  # as a data loader's worker, it keeps every socket open
            signal.pause()
        print("last words")
        os.kill(os.getpid(), signal.SIGKILL)

    def unsendable(self, observation):
        return np.array([object()])


class Batching:
    def __init__(self, weights):
        pass

    def reset(self, seed):
        return self

    def act(self, observation):
        return observation["x"]

    def act_batch(self, observations):
        return np.stack([observation["x"] for observation in observations])


class Stepping:
    """In the style of CALVIN's own harness."""

    def __init__(self, weights):
        self.steps = None

    def reset(self):
        self.steps = 0

    def step(self, obs, goal):
        self.steps += 1
        return np.full(7, obs["robot_obs"][0] + self.steps + len(goal))


def forgetful(weights):
    Batching(weights)


def broken(weights):
    raise FileNotFoundError("no model.safetensors")

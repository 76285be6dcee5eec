"""A trainer for the numpy benchmark, which keeps only its last two checkpoints.

    python trainer.py FOLDER CHECKPOINTS SECONDS

It clones the teacher by gradient descent, and writes each checkpoint as a folder, file by file.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np

POLICY = """
import json
import numpy as np

class Linear:
    def __init__(self, matrix, scale):
        self.matrix, self.scale = matrix, scale

    def act(self, observation):
        way = (observation["goal"] - observation["hand"]) / self.scale
        return np.array([*np.clip(self.matrix @ way, -1, 1), 1.0])

def load(weights):
    config = json.loads((weights.parents[1] / "config.json").read_text())
    return Linear(np.load(weights / "model.npy") * np.load(weights / "gain.npy"), config["scale"])
"""


def main(folder, count, seconds):
    random, matrix = np.random.default_rng(0), np.zeros((3, 3))
    (folder / "checkpoints").mkdir(parents=True)
    (folder / "config.json").write_text('{"scale": 0.05}')
    for number in range(1, count + 1):
        for _ in range(10):
            ways = random.normal(size=(32, 3))
            matrix -= 0.009 * (ways @ matrix.T - ways).T @ ways / len(ways)
        (checkpoint := folder / "checkpoints" / f"{10 * number:04}").mkdir()
        np.save(checkpoint / "model.npy", matrix)
        time.sleep(0.5)
        np.save(checkpoint / "gain.npy", np.ones(1))
        for old in sorted((folder / "checkpoints").iterdir())[:-2]:
            shutil.rmtree(old)
        time.sleep(seconds)
    (folder / "done").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))

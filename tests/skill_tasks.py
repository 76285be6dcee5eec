"""The skills benchmark for tests, and a user's folder of tasks with an object of their own."""

import shutil
from itertools import product

from support import ROOT

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings


def skills(*suites, sequences=2, **options):
    settings = {"suites": list(suites) or None, "sequences": sequences, "options": options}
    return load_benchmark(BenchmarkSettings(name="skills", **settings))


def own_tasks(folder):
    for name in ("chest.xml", "own_tasks.yaml"):
        shutil.copy(ROOT / "tests" / "skills" / name, folder)
    corners = [f"v {x} {y} {z}" for x, y, z in product((-1, 1), (-1, 1), (0, 1))]
    sides = ["1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"]
    (folder / "meshes").mkdir()
    (folder / "meshes" / "base.obj").write_text("\n".join(corners + [f"f {s}" for s in sides]))
    return folder / "own_tasks.yaml"

"""The loop of OpenVLA's harness on upstream's own modules: OUT CHECKOUT ASSETS SUITE:TASK:START ...

For each, it writes the instruction and digests of what a policy would be shown at each step.
"""

import hashlib
import json
import os
import pickle
import sys
import tempfile
import types
import zipfile

import numpy as np

SIZE, STEPS = 64, 4
KEYS = ("agentview_image", "robot0_eye_in_hand_image", "robot0_proprio-state", "object-state")
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (STEPS, 7))


def digests(observation):
    return [hashlib.sha1(np.array(observation[key]).tobytes()).hexdigest() for key in KEYS]


def load_states(path):
    """For `torch.load`, on upstream's own files."""
    with zipfile.ZipFile(path) as archive:
        return pickle.loads(archive.read(next(n for n in archive.namelist() if "data.pkl" in n)))


def main(out, checkout, assets, *episodes):
    os.environ.update(MUJOCO_GL="egl", LIBERO_CONFIG_PATH=(settings := tempfile.mkdtemp()))
    sys.path[:0] = [checkout] * bool(checkout)
    import scipy.stats  # noqa: F401  (before torch is faked, which it would look into)

    with open(file := f"{settings}/config.yaml", "w") as stream:  # noqa: PTH123
        import libero.libero as package

        json.dump(package.get_default_path_dict(), stream)
    package._assets_path_cache, package.config_file = assets, file
    from libero.libero.envs import OffScreenRenderEnv

    sys.modules["torch"] = types.SimpleNamespace(load=lambda path, **_: load_states(path))
    from libero.libero import benchmark

    del sys.modules["torch"]
    played = []
    for episode in episodes:
        name, wanted, start = episode.split(":")
        if name not in benchmark.task_maps or name not in benchmark.get_benchmark_dict():
            # The tested checkout of LIBERO-PRO is from before it registered these suites.
            base = name.rpartition("_")[0]
            own = benchmark.task_maps[base].items()
            benchmark.task_maps[base] = {n: t._replace(problem_folder=name) for n, t in own}
            name = base
        suite = benchmark.get_benchmark_dict()[name]()
        number = suite.get_task_names().index(wanted)
        bddl = suite.get_task_bddl_file_path(number)
        env = OffScreenRenderEnv(bddl_file_name=bddl, camera_heights=SIZE, camera_widths=SIZE)
        env.seed(0)
        for _ in range(int(start) + 1):
            env.reset()
        env.set_init_state(suite.get_task_init_states(number)[int(start)])
        seen = [digests(env.step(a)[0]) for a in [*[[0] * 6 + [-1]] * 10, *ACTIONS]][9:]
        played.append([suite.get_task(number).language, seen])
        env.close()
    with open(out, "w") as stream:  # noqa: PTH123
        json.dump(played, stream)


if __name__ == "__main__":
    main(*sys.argv[1:])

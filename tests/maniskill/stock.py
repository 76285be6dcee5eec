"""ManiSkill as its own manual uses it. This runs in ManiSkill's interpreter.

stock.py loop OUT TASK STARTS LIMIT OPTIONS   a new environment for each episode
stock.py record FOLDER                        two planned episodes of PickCube
"""

import json
import sys
import time
from pathlib import Path

import gymnasium as gym
import mani_skill.envs  # noqa: F401
import numpy as np
import torch
from mani_skill.utils import common
from policies import Chunked


def make(task, **options):
    device = "gpu" if torch.cuda.is_available() else "cpu"
    return gym.make(task, sim_backend="physx_cpu", render_backend=device, **options)


def loop(out, task, starts, limit, options):
    rows, options = [], json.loads(options)
    for seed in range(int(starts)):
        began = time.process_time()
        env, policy = make(task, **options), Chunked(task)
        seen, _ = env.reset(seed=seed, options={"reconfigure": True})
        steps, queue, success = 0, [], False
        while steps < int(limit) and not success:
            queue = queue or list(policy.act(common.unbatch(common.to_numpy(seen))))
            action = queue.pop(0)
            if isinstance(env.action_space, gym.spaces.Dict):
                action = dict(zip(env.action_space.keys(), np.split(action, 2), strict=True))
            seen, _, _, _, info = env.step(action)
            steps, success = steps + 1, bool(info["success"])
        env.close()
        rows.append([success, steps, policy.digest.hexdigest(), time.process_time() - began])
    Path(out).write_text(json.dumps(rows))


def record(folder):
    from mani_skill.examples.motionplanning.panda.solutions import solvePickCube
    from mani_skill.utils.wrappers.record import RecordEpisode

    env = make("PickCube-v1", obs_mode="none", control_mode="pd_joint_pos", reconfiguration_freq=1)
    env = RecordEpisode(env, folder, trajectory_name="planned", save_video=False)
    for seed in 7, 8:
        solvePickCube(env, seed=seed)
    env.close()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

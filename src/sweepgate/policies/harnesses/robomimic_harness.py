"""robomimic's rollout script, with a note of each start, observation and action."""

from argparse import Namespace
from typing import Any

import numpy as np
from recorded import Recorder, adapter
from robomimic.algo import RolloutPolicy
from robomimic.scripts import run_trained_agent as script
from robomimic.utils import file_utils

recorder, rollout, act = Recorder(), script.rollout, RolloutPolicy.__call__
request = recorder.request


def watched(policy: Any, ob: dict[str, Any], **others: Any) -> Any:
    seen = {key: ob[key] for key in policy.policy.obs_shapes}
    for key, shape in policy.policy.obs_shapes.items():
        if len(shape) == 3 and seen[key].dtype != np.uint8:  # up to 0.4, it is scaled already
            seen[key] = np.moveaxis((seen[key] * 255).round().astype(np.uint8), -3, -1)
    recorder.see(seen)
    return act(policy, ob, **others)


def recorded_rollout(**arguments: Any) -> Any:
    stats, path = rollout(**arguments)
    first = path["initial_state_dict"]
    start = {"scene": request["task"], "xml": first["model"], "state": first["states"]}
    recorder.end(path["actions"], bool(stats["Success_Rate"]), start)
    return stats, path


file_utils.load_dict_from_checkpoint = lambda ckpt_path: adapter("robomimic")["read"](ckpt_path)
script.rollout, RolloutPolicy.__call__ = recorded_rollout, watched
unused = dict.fromkeys(("video_path", "video_skip", "camera_names", "dataset_path"))
script.run_trained_agent(
    Namespace(
        agent=request["weights"],
        env=request["task"],
        n_rollouts=len(request["seeds"]),
        horizon=request["limit"],
        seed=0,
        dataset_obs=False,
        render=False,
        **unused,
    )
)

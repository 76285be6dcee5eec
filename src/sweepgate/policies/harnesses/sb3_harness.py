"""Stable-Baselines3's `evaluate_policy`, with a note of each observation and action."""

import importlib
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from recorded import Recorder, adapter
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

recorder = Recorder()
request = recorder.request


class Watched(gymnasium.Wrapper):
    """Episode k starts from seed k."""

    starts = 0

    def reset(self, **_: Any) -> Any:
        self.seen, info = self.env.reset(seed=request["seed"] + self.starts)
        self.starts, self.success = self.starts + 1, None
        self.actions: list[Any] = []
        return self.seen, info

    def step(self, action: Any) -> Any:
        self.actions.append(np.ravel(action).astype(float))
        self.seen, _, terminated, truncated, info = result = self.env.step(action)
        if (now := info.get("is_success", info.get("success"))) is not None:
            self.success = bool(now) or bool(self.success)  # type: ignore[assignment]
        if terminated or truncated:
            recorder.end(np.array(self.actions), self.success)
        return result


class Model:
    def predict(self, *arguments: Any, **others: Any) -> Any:
        recorder.see(env.seen if isinstance(env.seen, dict) else {"observation": env.seen})
        return policy.network.predict(*arguments, **others)


sys.path.append(str(Path.cwd()))
for module in request["modules"] if request["id"] not in gymnasium.registry else ():
    importlib.import_module(module)
policy = adapter("sb3")["load"](Path(request["weights"]), **request["options"])
env = Watched(gymnasium.make(request["id"], request["limit"], **request["arguments"]))
vector = DummyVecEnv([lambda: env])
if normalizer := policy.normalizer:
    normalizer.set_venv(vector)
    normalizer.training = normalizer.norm_reward = False
evaluate_policy(
    Model(), normalizer or vector, len(request["seeds"]), policy.deterministic, warn=False
)

"""Trains small models in FOLDER, and notes the returns that the library itself gets from them."""

import json
import sys
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

torch.set_num_threads(1)
for kind, suite, steps, settings in (
    (PPO, "CartPole-v1", 2048, {"learning_rate": lambda left: 1e-3 * left}),
    (SAC, "Pendulum-v1", 150, {"policy_kwargs": {"activation_fn": torch.nn.Tanh}, "use_sde": True}),
    (DQN, "Acrobot-v1", 150, {}),
):
    folder = Path(sys.argv[1], kind.__name__)
    env = DummyVecEnv([lambda suite=suite: gymnasium.make(suite)])
    env = VecNormalize(env) if kind is PPO else env
    kind("MlpPolicy", env, seed=0, **settings).learn(steps).save(folder / suite)
    if kind is PPO:
        env.save(folder / "vec_normalize.pkl")
        env.training = env.norm_reward = False
    model, returns = kind.load(folder / suite), []
    for start in range(5):
        env.seed(start)
        returns += evaluate_policy(model, env, 1, return_episode_rewards=True, warn=False)[0]
    (folder / "returns.json").write_text(json.dumps(list(map(float, returns))))

"""vla-eval's own runner, in its orchestrator's order: OUT CLASS PARAMS EPISODES STEPS"""

import asyncio
import hashlib
import json
import sys
from pathlib import Path

import numpy as np


class Policy:
    """Its actions follow from every bit that it has seen."""

    def reset(self, seed):
        self.digest, self.first = hashlib.sha1(), None

    def act(self, observation):
        for frame in observation["images"].values():
            self.digest.update(np.array(frame).tobytes())
        self.digest.update(observation["task_description"].encode())
        self.first = self.first or self.digest.hexdigest()
        random = np.random.default_rng(list(self.digest.digest()))
        return random.uniform(-0.05, 0.05, 7).astype(np.float32)


class Connection:
    async def start_episode(self, _):
        self.policy = Policy()
        self.policy.reset(0)

    async def act(self, observation):
        return {"actions": self.policy.act(observation)}

    async def end_episode(self, _):
        pass


def load(weights):
    return Policy()


async def main(out, name, params, episodes, steps):
    from vla_eval.registry import resolve_import_string
    from vla_eval.render import apply_render_mode
    from vla_eval.runners.sync_runner import SyncEpisodeRunner

    apply_render_mode(kind := resolve_import_string(name), "cpu", name)
    benchmark, connection, played = kind(**json.loads(params)), Connection(), []
    for task in benchmark.get_tasks():
        for episode in range(int(episodes)):
            result = await SyncEpisodeRunner().run_episode(
                benchmark, {**task, "episode_idx": episode}, connection, max_steps=int(steps)
            )
            success = bool(result["metrics"]["success"])
            policy = connection.policy
            played.append([success, result["steps"], policy.first, policy.digest.hexdigest()])
    Path(out).write_text(json.dumps(played))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

"""A benchmark in vla-eval's interface. As SimplerEnv, it judges at its last step, and as
ManiSkill2, it draws all its starts from one generator."""

import numpy as np
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.specs import GRIPPER_CLOSE_NEG, POSITION_DELTA, ROTATION_AA


class Reach(StepBenchmark):
    render_backends = frozenset({"gpu"})

    def __init__(self, suite="near", env_name=None):
        super().__init__()
        self.random = np.random.default_rng(len(suite))

    def get_tasks(self):
        return [{"name": "left"}, {"name": "right"}]

    def reset(self, task):
        self.hand, self.steps = self.random.uniform(-1, 1, 3), 0
        self.words = f"go {task['name']} from {'below' if self.hand[2] < 0 else 'above'}"

    def step(self, action):
        self.hand, self.steps = (
            self.hand + 0.3 * np.clip(action["actions"][:3], -1, 1),
            self.steps + 1,
        )
        return StepResult(None, 0.0, self.steps == 6, {})

    def make_obs(self, raw, task):
        frame = np.zeros((8, 12, 3), np.uint8)
        frame[:, :6] = np.clip(128 + 25 * self.hand, 0, 255)
        return {"images": {"front": frame}, "states": self.hand, "task_description": self.words}

    def get_step_result(self, result):
        return {"success": bool(np.abs(self.hand).max() < 0.05)}

    def get_action_spec(self):
        return {"position": POSITION_DELTA, "rotation": ROTATION_AA, "gripper": GRIPPER_CLOSE_NEG}


class Global(Reach):
    """As vla-eval's LIBERO, it seeds numpy's own generator once."""

    def reset(self, task):
        if self.random is not np.random:
            np.random.seed(3)
            self.random = np.random
        super().reset(task)


class Stepped(Reach):
    """As ManiSkill2, whose goal is invisible until then, its first step changes later starts."""

    offset = 0

    def reset(self, task):
        super().reset(task)
        self.hand += self.offset

    def step(self, action):
        self.offset = 0.1
        return super().step(action)


class Policy:
    """From below, it leaves the goal again at the last step."""

    def reset(self, seed):
        self.steps = 0

    def act(self, observation):
        self.steps += 1
        leaves = self.steps == 6 and "below" in observation["task_description"]
        return np.r_[np.clip(-observation["states"] / 0.3, -1, 1) + leaves, 0, 0, 0, 1]


def load(weights):
    return Policy()

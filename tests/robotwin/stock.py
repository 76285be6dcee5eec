"""RoboTwin's own evaluation loop, with the same stand-ins: OUT PLANS EPISODES STEPS OPTIONS"""

import json
import os
import runpy
import sys
from pathlib import Path

# ruff: noqa: E402
sys.path[:0] = [str(Path(__file__).parents[2] / "src"), str(Path(__file__).parent)]
import replayer

from sweepgate.benchmarks.robotwin.checkout import Checkout, Options
from sweepgate.benchmarks.robotwin.importing import import_task

TASK = "stack_blocks_two"
out, plans, episodes, steps, options = sys.argv[1:]
root, options = Path(os.environ["ROBOTWIN_ROOT"]), Options(**json.loads(options))
os.chdir(root)
task, played = import_task(root, TASK, options.planner, options.shader), []


class Watched(task):
    def setup_demo(self, **arguments):
        self.tried = arguments["seed"]
        super().setup_demo(**arguments)
        self.step_lim = int(steps)

    def close_env(self, **arguments):
        if self.take_action_cnt:
            played.append([self.tried, self.eval_success, self.take_action_cnt])
        super().close_env(**arguments)


arguments = Checkout(root, options).arguments
arguments.update(task_name=TASK, policy_name="replayer", ckpt_setting="test")
arguments["data_type"] = {"rgb": True}
loop = runpy.run_path("script/eval_policy.py")["eval_policy"]
model = replayer.get_model({"plans": plans})
loop(TASK, Watched(), arguments, model, 100_000, int(episodes), instruction_type="unseen")
Path(out).write_text(json.dumps(played))

"""CPU time of CALVIN's stock loop over sweepgate's, on the same episodes.

Usage: python perf/calvin_steps.py [sequences]    (with $CALVIN_ROOT set)
"""

import sys
import time
from typing import Any

from sweepgate.benchmarks.calvin import stock
from sweepgate.benchmarks.calvin.benchmark import Calvin
from sweepgate.benchmarks.calvin.renderer import choose_renderer
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import Condition
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

BOTH = ["static", "gripper"]
CASES = {
    "no cameras": ([], 1),
    "two cameras, read at every 8th step": (BOTH, 8),
    "two cameras, read at every step": (BOTH, 1),
}


class Model:
    """The teacher behind CALVIN's interface. It looks at the frames now and then."""

    def __init__(self, benchmark: Calvin, every: int) -> None:
        self.teacher, self.every, self.steps = benchmark.teacher(), every, 0

    def reset(self) -> None:
        self.teacher.reset()

    def step(self, obs: Any, goal: str) -> Any:
        if self.steps % self.every == 0:
            list(obs["rgb_obs"].values())
        self.steps += 1
        return self.teacher.act({**obs, "instruction": goal})


def stock_loop(benchmark: Calvin, model: Model, cameras: list[str]) -> float:
    sizes = {name: benchmark.conventions.cameras[name].size for name in cameras}
    oracle = stock.open_oracle(benchmark.checkout)
    egl = bool(cameras) and choose_renderer("auto") == "egl"
    with stock.open_env(benchmark.checkout, "D", sizes, egl) as env:
        began = time.process_time()
        for sequence in benchmark.sequences():
            env.reset(*start_of(Condition(**sequence.condition)))
            for subtask in sequence.subtasks:
                obs, start = env.get_obs(), env.get_info()
                model.reset()
                for _ in range(benchmark.step_limit(sequence)):
                    obs, _, _, info = env.step(model.step(obs, subtask.instruction))
                    if oracle.get_task_info_for_set(start, info, {subtask.task}):
                        break
                else:
                    break
        return (time.process_time() - began) / model.steps


def our_loop(benchmark: Calvin, model: Model, cameras: list[str]) -> float:
    resolution = resolve(None, benchmark.conventions, cameras)
    with Runner(benchmark, resolution.view) as runner:
        runner.go_to(benchmark.sequences()[0])  # start-up counts on neither side
        began = time.process_time()
        for sequence in benchmark.sequences():
            runner.evaluate(benchmark.adopt(model), resolution, sequence)
        return (time.process_time() - began) / model.steps


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    for name, (cameras, every) in CASES.items():
        sequences = count if cameras else 10 * count
        benchmark = Calvin(BenchmarkSettings(name="calvin", sequences=sequences))
        theirs = stock_loop(benchmark, Model(benchmark, every), cameras)
        ours = our_loop(benchmark, Model(benchmark, every), cameras)
        print(f"{name}: {theirs / ours:.1f}× ({theirs * 1e3:.1f} and {ours * 1e3:.1f} ms a step)")


if __name__ == "__main__":
    main()

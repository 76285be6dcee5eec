"""A Stable-Baselines3 model reads its environment's own observations."""

import json
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.policies.loaders.base import Facts, Fields, Loader, member, members


class StableBaselines(Loader):
    name, package, harness = "sb3", "stable_baselines3", "Stable-Baselines3's evaluate_policy"
    kind = "a .zip file of Stable-Baselines3"

    def claims(self, weights: Path) -> bool:
        return {"data", "policy.pth"} <= set(members(weights))

    def read(self, weights: Path) -> Facts:
        if "policy_class" not in json.loads(member(weights, "data")):
            raise ValueError("it names no class of policy")
        # It does not say what it was trained on, but RL Zoo names the file or the folder so.
        names = weights.stem.partition("-v"), weights.parent.name.partition("-v")
        versions = [(name, version.partition("_")[0]) for name, _, version in names]
        return {"suite": next((f"{n}-v{v}" for n, v in versions if v.isdecimal()), None)}

    def benchmark(self, facts: Facts) -> Fields | None:
        return facts["suite"] and {"name": "gymnasium", "suites": [facts["suite"]]}

    def contract(self, facts: Facts, benchmark: Benchmark) -> Fields:
        return {}

    def request(self, facts: Facts, benchmark: Benchmark, first: Sequence) -> Fields:
        if benchmark.settings.name != "gymnasium":
            raise SweepgateError("`anchor: authors` needs gymnasium for such a checkpoint")
        from sweepgate.benchmarks.gymnasium.making import owner_of

        ours = "success", "success_key", "reset", "instruction"
        arguments = {k: v for k, v in benchmark.settings.options.items() if k not in ours}
        modules = [owner] if ":" not in first.suite and (owner := owner_of(first.suite)) else []
        return {"id": first.suite, "modules": modules, "arguments": arguments, "seed": first.index}

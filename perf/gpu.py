"""On an NVIDIA GPU: jobs that share it, and a job whose simulators share a model.

    python perf/gpu.py [ROW ...]

It needs torch and torchvision beside sweepgate. The policy is the demo's on Lift, and a ViT-L/16
(304M random weights, bfloat16) reads each frame on the GPU and adds a little to the actions.
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import sweepgate

EPISODES = 240
POLICY = """
import numpy as np, torch, torchvision
from sweepgate.demo.policy import load as load_demo, read_image

class Single:
    def __init__(self, policy):
        torch.manual_seed(0)
        with torch.device("cuda"):
            network = torchvision.models.vit_l_16(num_classes=56)
        torch.nn.init.normal_(network.heads.head.weight, std=0.03)
        self.policy, self.network = policy, network.bfloat16().eval()

    @torch.inference_mode()
    def answer(self, observations):
        frames = torch.from_numpy(np.stack([read_image(each) for each in observations])).cuda()
        images = torch.nn.functional.interpolate(frames.permute(0, 3, 1, 2) / 127.5 - 1, 224)
        added = 0.02 * self.network(images.bfloat16()).float().tanh().reshape(-1, 8, 7).cpu()
        return [self.policy.act(each) + more for each, more in zip(observations, added.numpy())]

    def act(self, observation):
        return self.answer([observation])[0]

class Batching(Single):
    act_batch = Single.answer

def load(weights, batches):
    return (Batching if batches else Single)(load_demo(weights))
"""
ROWS = {  # jobs, simulators in each, and whether those share a model
    "one": (1, 1, False),
    "two-jobs": (2, 1, False),
    "copies": (1, 4, False),
    "batched": (1, 4, True),
}


def sweep(name, jobs, cores, batches):
    checkpoint = {
        "policy": "policy.py:load",
        "weights": "package://sweepgate/demo/weights/step-200.npz",
        "options": {"batches": batches},
    }
    benchmark = {"name": "robosuite", "sequences": EPISODES, "cameras": ["agentview"]}
    campaign = {
        "campaign": name,
        "benchmark": benchmark | {"max_steps": 40},
        "checkpoints": {"a": checkpoint},
        "sweep": {"cores": cores, "shard_size": EPISODES // jobs},
    }
    return sweepgate.evaluate(campaign, "--cores", str(jobs * cores), "--resources", f"gpu={jobs}")


def main():
    first = None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("policy.py").write_text(POLICY)
        for name in sys.argv[1:] or ROWS:
            began = time.perf_counter()
            results = sweep(name, *ROWS[name])
            seconds = time.perf_counter() - began
            rollouts = results.rollouts.sort_values("sequence").reset_index()
            first = rollouts if first is None else first
            same = {key: (rollouts[key] == first[key]).sum() for key in ("trace_digest", "outcome")}
            wins = (rollouts["outcome"] == "success").sum()
            shards = results.jobs["seconds"] / results.jobs["simulators"]
            print(
                f"{name}: the sweep takes {shards.max():.1f} s, all {seconds:.0f} s; "
                f"{wins} of {len(rollouts)} succeed; as in the first row: "
                f"{same['trace_digest']} traces, {same['outcome']} outcomes",
                flush=True,
            )
            for gate in results.gates.itertuples():
                if gate.gate in ("batching", "repeatability") or gate.verdict in ("warn", "fail"):
                    print(f"  {gate.gate}, {gate.verdict}: {gate.message}")


if __name__ == "__main__":
    main()

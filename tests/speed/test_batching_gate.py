import numpy as np
import pytest
from campaigns import findings, lift, new_run, rows, run_campaign

from sweepgate.gates import batching, fingerprint
from sweepgate.gates.batching import Answers, judge
from sweepgate.gates.context import Context

ASKED = np.array([0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0])
SWAPPED = np.array([1, 0, 3, 2, 5, 4, 4, 5, 2, 3, 0, 1])
RANDOM = np.random.default_rng(0)
ALONE = RANDOM.uniform(-1, 1, (6, 56))
ALIKE = 0.5 + 0.001 * ALONE  # an early checkpoint hardly looks at its observation


def noisy(actions, size):
    return actions + size * RANDOM.standard_normal(actions.shape)


def flipped():
    batched = noisy(ALONE[ASKED], 1e-6)
    batched[0] *= -1
    return batched


@pytest.mark.parametrize(
    "alone, reseeded, batched, verdict, words",
    [
        (ALONE, ALONE, ALONE[ASKED], "pass", "act's bits"),
        (ALONE, ALONE, noisy(ALONE[ASKED], 1e-6), "warn", "rounding"),
        (ALIKE, ALIKE, noisy(ALIKE[ASKED], 4e-3), "warn", "rounding"),  # bfloat16
        (ALONE, ALONE, flipped(), "warn", "discrete choice"),
        (noisy(ALONE, 0.3), noisy(ALONE, 0.3), noisy(ALONE[ASKED], 0.3), "warn", "noise"),
        (ALONE, ALONE, noisy(ALONE[SWAPPED], 1e-6), "fail", "in the order asked"),
        (ALIKE, ALIKE, ALIKE[SWAPPED], "fail", "in the order asked"),
        (noisy(ALONE, 0.05), noisy(ALONE, 0.05), ALONE[SWAPPED], "fail", "other actions"),
        (ALONE, ALONE, (ALONE[ASKED] + ALONE[SWAPPED]) / 2, "fail", "shares state"),
    ],
)
def test_judgements(alone, reseeded, batched, verdict, words):
    finding = judge(Answers(alone, reseeded, batched, ASKED))
    assert finding.verdict == verdict and words in finding.message
    assert finding.kind == {"pass": None, "warn": "sensitivity", "fail": "defect"}[verdict]
    assert finding.clearance.batch == (verdict != "fail")


SOURCE = """
import numpy as np

class Single:
    def act(self, o):
        reach = np.clip(8 * (o["cube_pos"] - o["robot0_eef_pos"]), -1, 1)
        return np.tile([*reach, 0, 0, 0, 0], (4, 1))

class Batched(Single):
    def __init__(self, fault):
        self.fault, self.calls = fault, 0

    def act_batch(self, batch):
        answers = np.array([self.act(o) for o in batch])
        self.calls += 1
        return {
            "none": lambda: answers,
            "float32": lambda: answers.astype(np.float32),
            "reversed": lambda: answers[::-1],
            "stateful": lambda: answers / self.calls,
            "short": lambda: answers[1:],
            "first step": lambda: answers[:, 0],
        }[self.fault]()

def load(weights, fault):
    return Batched(fault) if fault else Single()
"""


@pytest.mark.slow
def test_the_gate_on_real_observations(tmp_path):
    expected = {
        "": ("skipped", "no act_batch"),
        "none": ("pass", "one model"),
        "float32": ("warn", "rounding"),
        "reversed": ("fail", "in the order asked"),
        "stateful": ("fail", "shares state"),
        "short": ("fail", "1 answers for 2"),
        "first step": ("fail", "7 numbers and act 28"),
    }
    (tmp_path / "reach.py").write_text(SOURCE)
    checkpoints = {
        f"c{number}": {"policy": f"{tmp_path}/reach.py:load", "options": {"fault": fault}}
        for number, fault in enumerate(expected)
    }
    campaign = lift(benchmark={"max_steps": 24}, checkpoints=checkpoints, sweep={"cores": 3})
    run = new_run(tmp_path, campaign)
    with Context(run).runner as runner:  # one scene for all
        for name, (verdict, words) in zip(checkpoints, expected.values(), strict=True):
            context = Context(run, name)
            context.runner = runner
            [finding] = findings(batching.GATE, context)
            assert finding.verdict == verdict and words in finding.message


@pytest.mark.slow
def test_the_demo_policy_gives_the_same_bits_from_one_shared_model(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "sweepgate.gates.registry.OF_A_CHECKPOINT", (fingerprint.GATE, batching.GATE)
    )
    monkeypatch.setattr("sweepgate.report.videos.publish", lambda *_, **__: None)
    (tmp_path / "counted.py").write_text(
        "from sweepgate.demo import policy\n"
        "def load(weights, tally):\n"
        "    with open(tally, 'a') as file: file.write('x')\n"
        "    return policy.load(weights)\n"
    )
    digests = []
    for cores, verdict in (1, "skipped"), (2, "pass"):
        tally = tmp_path / f"loads-{cores}"
        checkpoint = {
            "policy": f"{tmp_path}/counted.py:load",
            "weights": "package://sweepgate/demo/weights/step-6000.npz",
            "options": {"tally": str(tally)},
        }
        campaign = lift(
            benchmark={"cameras": ["agentview"], "sequences": 3, "max_steps": 16},
            checkpoints={"demo": checkpoint},
            sweep={"cores": cores},
        )
        results = run_campaign(tmp_path / str(cores), campaign).results
        [gate] = [row for row in rows(results, "gates") if row["gate"] == "batching"]
        assert gate["verdict"] == verdict
        assert len(tally.read_text()) == cores  # once in the job, and once where the gate runs
        assert [row["steps"] for row in rows(results, "rollouts")] == [16] * 3
        digests.append([row["trace_digest"] for row in rows(results, "rollouts")])
    assert digests[0] == digests[1] and len(set(digests[0])) == 3

"""One machine's GPUs, and how many copies of a model they have to hold."""

import itertools
import json
import os
from pathlib import Path

import pytest
from campaigns import snakemake
from toy_campaigns import evaluate, toy, write, write_policy

from sweepgate.workflow.machines import gpu_slots

LISTING = "".join(f"GPU {n}: NVIDIA A100 (UUID: GPU-{n})\n" for n in range(4))
SLICED = """GPU 0: NVIDIA A100 (UUID: GPU-0)
  MIG 3g.20gb     Device  0: (UUID: MIG-a)
  MIG 3g.20gb     Device  1: (UUID: MIG-b)
GPU 1: NVIDIA A100 (UUID: GPU-1)
"""
NOTES_ITS_GPU = """
import json, os, time

class Noting(Rated):
    began = time.time()

    def act(self, observation):
        time.sleep(0.01)
        return super().act(observation)

    def close(self):
        with open("held.jsonl", "a") as stream:
            held = os.environ["CUDA_VISIBLE_DEVICES"]
            print(json.dumps([held, self.began, time.time()]), file=stream)

def load(weights):
    model = Noting(1)
    model.began = time.time()
    time.sleep(2)
    return model
"""
# A device with room for so many models, each of which holds its place until it is freed.
NEEDS_ROOM = """
import os, socket

def load(weights, room):
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    model = Rated(weights.read_text())
    model.place, model.cycle = socket.socket(socket.AF_UNIX), model
    for number in range(room):
        try:
            model.place.bind(f"\\0{os.getcwd()[-90:]}{number}")
            return model
        except OSError:
            pass
    raise RuntimeError("CUDA out of memory")
"""


@pytest.fixture
def nvidia_smi(project, monkeypatch):
    def install(listing):
        write({"bin/nvidia-smi": f"#!/bin/sh\n[ $1 = -L ] && cat <<END\n{listing}END\n"})
        Path("bin/nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def test_the_gpus_are_those_that_the_user_may_use(nvidia_smi, monkeypatch):
    nvidia_smi(LISTING)
    assert gpu_slots(None) == ["0", "1", "2", "3"] and gpu_slots(2) == ["0", "1"]
    nvidia_smi(SLICED)
    assert gpu_slots(None) == ["MIG-a", "MIG-b", "1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5")
    assert gpu_slots(None) == ["3", "5"] and gpu_slots(4) == ["3", "5", "3", "5"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_slots(None) == []


@pytest.mark.slow
def test_no_two_jobs_hold_one_gpu_and_all_are_used(project, nvidia_smi):
    nvidia_smi(LISTING)
    write_policy(NOTES_ITS_GPU)
    done = snakemake(project, toy(sweep={"shard_size": 1, "cores": 1}), "--cores", 32)
    assert done.returncode == 0, done.stdout
    held = [json.loads(line) for line in Path("held.jsonl").read_text().splitlines()]
    assert len(held) > 10 and {gpu for gpu, _, _ in held} == {"0", "1", "2", "3"}
    for (gpu, _, ended), (other, began, _) in itertools.pairwise(sorted(held)):
        assert gpu != other or ended < began


def with_room(room, cores):
    write({"a.txt": 0.3, "b.txt": 0.8})
    write_policy(NEEDS_ROOM)
    checkpoints = {name: {"weights": f"{name}.txt", "options": {"room": room}} for name in "ab"}
    outcome = evaluate(toy(checkpoints, sweep={"cores": cores}))
    return outcome, outcome.results.gates.query("checkpoint == 'b'").set_index("gate")


def test_no_gate_holds_two_copies_of_a_model():
    outcome, gates = with_room(1, cores=1)
    assert (outcome.status, outcome.scores) == (0, {"a": 0.3, "b": 0.8})
    assert set(gates.verdict["weights"]) == {"pass"} and "memory" not in "".join(gates.message)


def test_a_job_whose_models_do_not_fit_is_blocked_before_the_sweep():
    outcome, gates = with_room(2, cores=3)
    assert outcome.status == 1 and not any(job.startswith("shard") for job in outcome.jobs)
    assert list(gates.query("verdict == 'fail'").index) == ["copies"]
    assert "CUDA out of memory" in outcome.said and "lower sweep.cores" in outcome.said


def test_spare_cores_are_used_only_as_far_as_the_models_fit():
    write({"a.txt": 0.3})
    write_policy(NEEDS_ROOM)
    campaign = toy({"a": {"weights": "a.txt", "options": {"room": 2}}})
    outcome = evaluate(campaign, spare_cores=4)
    assert (outcome.status, outcome.scores) == (0, {"a": 0.3})
    assert set(outcome.results.jobs["simulators"]) <= {1, 2}
    roomy = toy({"a": {"weights": "a.txt", "options": {"room": 4}}}, campaign="roomy")
    assert set(evaluate(roomy, spare_cores=4).of("roomy").jobs["simulators"]) == {4}


def test_a_job_whose_models_fit_passes():
    outcome, gates = with_room(3, cores=3)
    assert (outcome.status, gates.verdict["copies"]) == (0, "pass")

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import Later, LazyDict
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies import host
from sweepgate.policies.hosting import policy_digest


@pytest.fixture
def probe(opened, toys, other_python):
    with opened(policy=f"{toys}:Probe", python=other_python) as policy:
        yield policy


def bits(value):
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict):
        return [(bits(key), bits(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [bits(item) for item in value]
    return type(value), repr(value)


def test_values_cross_bit_for_bit_and_writable_whatever_the_policy_prints(probe, log):
    noise = np.random.default_rng(0).bytes(3 * 2**20)  # far more than a socket's buffer
    values = {
        "all bit patterns": [np.frombuffer(noise, dtype) for dtype in ("<f8", ">f4", "u1", "f2")],
        "strided": np.arange(24).reshape(2, 3, 4)[::-1, :, ::2].T,
        "odd": (np.zeros((0, 3)), np.array(2.5), np.array([True]), np.array(["é", "ab"])),
        "scalars": [np.float32(0.1), np.float64(-0.0), np.int8(-3), np.bool_(True)],
        "plain": {1: 0.1, (2, "k"): 2**70, "x": [None, True, -0.0, np.inf, "π\0", b"\xff", ()]},
    }
    lazy = LazyDict(do="echo", frame=Later(lambda: np.zeros(2, np.uint8)), values=values)
    answer = probe.act(lazy)
    assert bits(answer["values"]) == bits(values)
    assert answer["frame"].tolist() == [1, 0] and answer["frame"].flags.writeable
    assert b"raw chatter" in log.read_bytes()


def test_it_gets_the_jobs_gpu_and_none_of_our_modules(opened, toys, other_python, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/ours")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with opened(policy=f"{toys}:Probe", python=other_python) as policy:
        seen = policy.act({"do": "surroundings"})
    assert seen["environ"]["CUDA_VISIBLE_DEVICES"] == "3" and "PYTHONPATH" not in seen["environ"]
    assert not {"/ours", str(Path(host.__file__).parent)} & set(seen["path"])
    assert "sweepgate" not in seen["modules"]


@pytest.mark.parametrize(
    ("do", "cause", "in_log"),
    [
        ("fail", "raised ValueError: out of ideas", "in fail"),
        ("crash", "was killed by SIGKILL", "last words"),
        ("unsendable", "dtype object cannot go", "Traceback"),
    ],
)
def test_a_fault_raises_with_its_cause_and_the_log(
    opened, toys, other_python, log, do, cause, in_log
):
    log.parent.mkdir()
    log.write_text("from an earlier process\n")
    with (
        pytest.raises(SweepgateError) as raised,
        opened(policy=f"{toys}:Probe", python=other_python) as policy,
    ):
        policy.act({"do": do})
    first, rest = str(raised.value).split("\n", 1)
    assert cause in first and str(log) in rest and in_log in rest and "earlier" not in rest


def test_a_dead_interpreter_closes_quietly(probe):
    with pytest.raises(SweepgateError, match="SIGKILL"):
        probe.act({"do": "crash"})


def test_a_failed_load_names_its_cause(opened, toys, other_python):
    with (
        pytest.raises(SweepgateError, match=r"FileNotFoundError: no model\.safetensors"),
        opened(policy=f"{toys}:broken", python=other_python),
    ):
        pass


def test_modules_are_looked_for_in_that_interpreter(plain_benchmark, other_python, tmp_path):
    def digest(policy, python):
        return policy_digest(Checkpoint(policy=policy, python=python), plain_benchmark, "a")

    assert digest("numpy.version:load", other_python)
    with pytest.raises(SweepgateError, match=r"a\.policy: no module 'sweepgate'"):
        digest("sweepgate:load", other_python)

    without_numpy = tmp_path / "python"
    without_numpy.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    without_numpy.chmod(0o755)
    for python, message in [
        (without_numpy, "No module named 'numpy'.*3.8 or later"),
        (tmp_path, "is a folder"),
        (tmp_path / "missing", "was not found"),
    ]:
        with pytest.raises(SweepgateError, match=rf"a\.python: .*{message}"):
            digest("numpy:load", str(python))


JOB = """
import sys, pathlib
from types import SimpleNamespace
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import open_policy

checkpoint = Checkpoint(policy=sys.argv[1], python=sys.argv[2])
with open_policy(checkpoint, SimpleNamespace(adopt=lambda m: m), pathlib.Path(sys.argv[3])) as p:
    print(*p.act({"do": "spawn"}), flush=True)
    sys.stdin.read()
"""


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_nothing_outlives_the_job(toys, other_python, log, killed):
    command = [sys.executable, "-c", JOB, f"{toys}:Probe", other_python, log]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as job:
        processes = [psutil.Process(int(pid)) for pid in job.stdout.readline().split()]
        if killed:
            os.killpg(job.pid, signal.SIGKILL)
    gone, _ = psutil.wait_procs(processes, timeout=60 if killed else 0)
    assert len(gone) == 2

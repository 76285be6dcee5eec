"""The job's one model, with real processes and toy policies."""

import os
import signal
import sys
import time
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import psutil
import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import Later, LazyDict
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import open_policy
from sweepgate.rollout import queries
from sweepgate.rollout.batching import share
from sweepgate.rollout.workers import FORK, Lost, Workers

POISON = 13


class Toy:
    """Answers with the query's number, its own process, and the size of the batch."""

    def __init__(self, fault=lambda: None):
        self.fault, self.upset, self.seed = fault, False, None

    def reset(self, seed):
        self.seed = seed

    def act(self, observation):
        return self.act_batch([observation])[0]

    def act_batch(self, observations):
        time.sleep(0.05)  # so that queries pile up
        if self.upset:
            raise RuntimeError("the CUDA context is dead")
        if any(each["x"] == POISON for each in observations):
            self.upset = True
            self.fault()
        return [np.array([each["x"], os.getpid(), len(observations)]) for each in observations]


def asking(shared, ask):
    @contextmanager
    def opener():
        with shared("a") as policy:
            yield lambda job: ask(policy, job)

    return opener


def ask_all(toy, jobs, ask=lambda policy, x: policy.act({"x": x}), count=4, patience=60):
    with (
        share(lambda _: nullcontext(toy), count, patience) as shared,
        closing(Workers(asking(shared, ask), count, 60)) as workers,
    ):
        return dict(workers.run(jobs))


def test_every_query_gets_its_own_answer_from_one_model_in_batches():
    answers = ask_all(Toy(), range(20, 60))
    assert all(answer[0] == x for x, answer in answers.items()) and len(answers) == 40
    [model] = {answer[1] for answer in answers.values()}
    assert model != os.getpid() and not psutil.pid_exists(model)
    assert max(answer[2] for answer in answers.values()) > 1


def test_a_busy_simulator_holds_up_no_other():
    others = FORK.Semaphore(0)

    def ask(policy, x):
        policy.act({"x": x})
        if x:
            others.release()
        return all(others.acquire(timeout=30) for _ in range(5 if x == 0 else 0))

    assert ask_all(Toy(), range(6), ask, count=2) == dict.fromkeys(range(6), True)


def raises():
    raise ValueError("bad frame")


@pytest.mark.parametrize(
    "fault, words, patience",
    [
        (raises, "ValueError: bad frame", 60),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "by SIGKILL", 60),
        (lambda: time.sleep(600), "hung", 1.5),
    ],
)
def test_a_fault_costs_only_the_query_that_causes_it(fault, words, patience):
    answers = ask_all(Toy(fault), range(24), patience=patience)
    lost = answers.pop(POISON)
    assert isinstance(lost, Lost) and words in lost.cause and "shared model" in lost.cause
    assert {x: answer[0] for x, answer in answers.items()} == {x: x for x in answers}
    assert len({answer[1] for answer in answers.values()}) > 1


def test_a_model_that_does_not_load_says_why():
    with (
        share(lambda _: raises(), 1, 60) as shared,
        shared("a") as policy,
        pytest.raises(SweepgateError, match="bad frame"),
    ):
        policy.act({"x": 0})


def test_a_simulator_that_dies_leaves_its_slot_to_the_next():
    def ask(policy, x):
        answer = policy.act({"x": x})
        return os.kill(os.getpid(), signal.SIGKILL) if x % 2 else answer[0]

    answers = ask_all(Toy(), range(8), ask, count=2)
    assert [answers[x] for x in range(0, 8, 2)] == [0, 2, 4, 6]


class Reader(Toy):
    def act(self, observation):
        try:
            frame = observation["rgb"][observation["camera"]]
        except BaseException:
            frame = np.zeros(1)
        frame[0] += 0  # it is the policy's to change
        return {"frame": frame, "seed": self.seed}


def test_only_frames_that_the_model_reads_are_drawn():
    drawn = []
    frame = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)[::-1]

    def shown(camera):
        frames = {n: Later(lambda n=n: drawn.append(n) or frame + n) for n in range(3)}
        return LazyDict(rgb=LazyDict(frames), camera=camera)

    with share(lambda _: nullcontext(Reader()), 1, 60) as shared, shared("a") as policy:
        policy.reset(7)
        for camera in 0, 0, 2:
            answer = policy.act(shown(camera))
            assert np.array_equal(answer["frame"], frame + camera) and answer["seed"] == 7
    assert drawn == [0, 0, 0, 2]


def test_an_observation_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(queries, "SLOT_BYTES", 2**20)
    with pytest.raises(SweepgateError, match="more than the 1 MiB"):
        queries.Slot().put({"frame": np.zeros(2**20)}, set(), None)


def test_a_policy_in_another_interpreter_is_batched(tmp_path):
    (tmp_path / "toy.py").write_text(
        "import os, time\n"
        "class Toy:\n"
        "    def act(self, o): return self.act_batch([o])[0]\n"
        "    def act_batch(self, batch):\n"
        "        time.sleep(0.05)\n"
        "        return [(o['frame'].sum(), os.getpid(), len(batch)) for o in batch]\n"
        "def load(weights): return Toy()\n"
    )
    checkpoint = Checkpoint(policy=f"{tmp_path}/toy.py:load", python=sys.executable)

    class Plain:
        adopt = staticmethod(lambda model: model)

    def ask(policy, x):
        return policy.act(LazyDict(frame=Later(lambda: np.full(10, x))))

    with (
        share(lambda _: open_policy(checkpoint, Plain, tmp_path / "log"), 4, 60) as shared,
        closing(Workers(asking(shared, ask), 4, 60)) as workers,
    ):
        answers = dict(workers.run(range(20)))
    sums, models, sizes = zip(*(answers[x] for x in range(20)), strict=True)
    assert list(sums) == list(range(0, 200, 10)) and len(set(models)) == 1 and max(sizes) > 1


def test_kill_9_leaves_no_process_and_no_shared_memory():
    started = FORK.Event()

    def ask(policy, x):
        answer = policy.act({"x": x})
        started.set()
        return answer

    job = FORK.Process(target=ask_all, args=(Toy(), range(20, 10**6), ask, 2))
    job.start()
    assert started.wait(60)
    family = psutil.Process(job.pid).children(recursive=True)
    mapped = {Path(each.path) for member in family for each in member.memory_maps()}
    job.kill()
    job.join()
    assert len(family) == 4  # two simulators, the dispatcher and the model
    assert not [path for path in mapped if path.is_relative_to("/dev/shm") and path.exists()]

    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(running, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(running, family))

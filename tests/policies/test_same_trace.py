"""Where a policy runs changes no bit of its rollouts in the simulator."""

import pytest

from sweepgate.base.files import locate
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings, Checkpoint
from sweepgate.contracts.resolve import resolve
from sweepgate.policies.hosting import open_policy
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow

pytest.importorskip("robosuite")

STEPS = 22  # it ends inside a chunk, whose rest a server must not carry into the next episode
SEEDED_SERVERS = ["vla-eval", "gr00t-n1.6", "gr00t-n1.7"]
SERVERS = ["openpi", "gr00t-n1.5", *SEEDED_SERVERS]
IMAGE = {"camera": "agentview", "orientation": "flip_vertical"}
STATE = {"parts": ["eef_position", "gripper_joints"], "dtype": "float32"}
DEMO = "package://sweepgate/demo/policy.py:load"
DEMO_SHOWN = {
    "image": {"camera": "agentview"},
    "state": ["eef_position", {"eef_rotation": "quaternion"}, "gripper_joints"],
}


@pytest.fixture(scope="module")
def runner():
    with Runner(load_benchmark(BenchmarkSettings(name="robosuite", max_steps=STEPS))) as runner:
        yield runner


@pytest.fixture(scope="module")
def traces(runner, tmp_path_factory):
    benchmark = runner.benchmark
    log = tmp_path_factory.mktemp("logs") / "policy.log"

    def run(keys, names=("image", "state"), image=IMAGE, state=STATE):
        contract = {"images": {names[0]: image}, "state": {names[1]: state}}
        checkpoint = Checkpoint(**keys, contract=contract)
        resolution = resolve(checkpoint.contract, benchmark.conventions, None)
        with open_policy(checkpoint, benchmark, log) as policy:
            rollouts = [
                runner.evaluate(policy, resolution, benchmark.sequences()[0], seed)[0]
                for seed in (0, 1)
            ]
        assert [(rollout.error, rollout.steps) for rollout in rollouts] == [(None, STEPS)] * 2
        return [rollout.trace_digest for rollout in rollouts]

    return run


@pytest.fixture(scope="module")
def demo(traces):
    """The demo checkpoint's keys, and its traces in process."""
    weights = max(locate("package://sweepgate/demo/weights", "weights").glob("*.npz"))
    keys = {"policy": DEMO, "weights": str(weights)}
    return keys, traces(keys, **DEMO_SHOWN)


def test_the_demo_gives_the_same_trace_in_another_interpreter(traces, demo, other_python):
    keys, expected = demo
    assert traces(keys | {"python": other_python}, **DEMO_SHOWN) == expected


@pytest.mark.parametrize("server", SERVERS)
def test_the_demo_gives_the_same_trace_through_a_server(traces, demo, upstream, server):
    keys, expected = demo
    assert traces(*upstream(server, DEMO, keys["weights"]), **DEMO_SHOWN) == expected


@pytest.fixture(scope="module")
def hashing(traces, toys):
    """By whether it is seeded: the traces, in process, of a policy that feels every bit."""
    found = {
        seeded: traces({"policy": f"{toys}:Hashing", "options": {"seeded": seeded}})
        for seeded in (False, True)
    }
    assert len(set(found[False])) == 1 and len(set(found[True])) == 2
    return found


def test_every_bit_and_the_seed_reach_another_interpreter(traces, hashing, toys, other_python):
    keys = {"policy": f"{toys}:Hashing", "options": {"seeded": True}, "python": other_python}
    assert traces(keys) == hashing[True]


@pytest.mark.parametrize("server", SERVERS)
def test_every_bit_and_any_seed_reach_a_server(traces, hashing, toys, upstream, server):
    seeded = server in SEEDED_SERVERS
    assert traces(*upstream(server, f"{toys}:Hashing", seeded=seeded)) == hashing[seeded]


def test_the_simulator_leaves_a_policys_global_generators_alone(traces, toys, other_python):
    keys = {"policy": f"{toys}:Noisy"}
    here = traces(keys)
    assert here[0] != here[1] and traces(keys | {"python": other_python}) == here


def test_a_failing_server_gives_error_rollouts_with_its_log(runner, upstream, toys, log):
    keys, _ = upstream("openpi", f"{toys}:Hashing")  # without a contract, it lacks its keys
    evaluator = Evaluator(runner, Checkpoint(**keys), log)
    (rollout,) = evaluator.play(runner.benchmark.sequences()[0])
    assert rollout.outcome == "error"
    assert "KeyError: 'observation/image'" in rollout.error and str(log) in rollout.error

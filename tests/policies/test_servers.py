"""Servers that are set up wrongly or go wrong."""

import io
import pickle
import socket
import sys
import threading
from contextlib import contextmanager

import msgpack
import numpy as np
import psutil
import pytest
import zmq
from websockets.sync.server import serve

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import instance_limit, policy_digest

SERVE = [sys.executable, "--port={port}"]
HELLO = {"type": "hello", "seq": 1, "payload": {"protocol_version": 1}}
PARTS = {"__ModalityConfig__": True, "as_json": {"modality_keys": ["a", "b"]}}
CONFIG = {"action": PARTS}


def frame(answer):
    return answer if isinstance(answer, bytes | str) else msgpack.packb(answer)


@contextmanager
def websocket_server(scheme, answers):
    """Gives its answers in turn, and then hangs up."""

    def handle(connection):
        if scheme == "openpi":
            connection.send(frame({}))
        left = list(answers)
        for request in connection:
            if msgpack.unpackb(request).get("type") == "episode_start":
                continue
            if not left:
                return
            connection.send(frame(left.pop(0)))

    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{scheme}://127.0.0.1:{server.socket.getsockname()[1]}"


@contextmanager
def zmq_server(scheme, answers):
    replies = zmq.Context.instance().socket(zmq.REP)
    port = replies.bind_to_random_port("tcp://127.0.0.1")

    def handle():
        with replies:
            for answer in answers:
                replies.recv()
                replies.send(frame(answer))
            replies.poll(1000)

    thread = threading.Thread(target=handle, daemon=True)
    thread.start()
    yield f"{scheme}://127.0.0.1:{port}"
    thread.join()


def canned(scheme, answers):
    return (zmq_server if scheme == "gr00t" else websocket_server)(scheme, answers)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=True)
    return {"__ndarray_class__": True, "as_npy": stream.getvalue()}


def action(**payload):
    return {"type": "action", "seq": 3, "payload": payload}


OBJECTS = np.array([[[1.0]]], dtype=object)
PICKLED = {b"nd": True, b"kind": b"O", b"type": "|O", b"data": pickle.dumps(np.ones((1, 1, 1)))}
SHORT = {b"__ndarray__": True, b"data": b"\0" * 8, b"dtype": "<f4", b"shape": [7]}


@pytest.mark.parametrize(
    ("scheme", "answers", "cause"),
    [
        ("openpi", [], "dropped the connection"),
        ("openpi", ["Traceback: CUDA out of memory"], "reported an error: .*out of memory"),
        ("openpi", [b"\xc1 rubbish"], "rubbish.*not of its protocol"),
        ("openpi", [{"other": 1}], "no 'actions'"),
        ("openpi", [{"actions": "left"}], "not an array of numbers"),
        ("openpi", [{"actions": SHORT}], "cannot reshape"),
        ("openpi", [{"actions": SHORT | {b"dtype": "|O", b"shape": [1]}}], "OBJECT"),
        ("vla-eval", [HELLO], "dropped the connection"),
        ("vla-eval", [{"an": "openpi server"}], "not of its protocol"),
        ("vla-eval", [HELLO | {"payload": {"protocol_version": 2}}], "version 2"),
        ("vla-eval", [HELLO, action(actions=[0.0]) | {"seq": 2}], "expected action number 3"),
        ("vla-eval", [HELLO, action(actions=None)], "not an array of numbers"),
        ("gr00t", [CONFIG], "dropped the connection"),
        ("gr00t", [[1, 2]], "not of its protocol"),
        ("gr00t", [CONFIG, b"ERROR"], "reported an error"),
        ("gr00t", [CONFIG, [{"a": npy(np.ones((1, 1, 1)))}, {}]], "no 'action.b'"),
        ("gr00t", [CONFIG, [{"a": npy(OBJECTS)}, {}]], "allow_pickle"),
        ("gr00t", [CONFIG, [{"a": PICKLED}, {}]], "never decoded"),
        ("gr00t", [CONFIG | {"video": PARTS}], r"give the contract.*video\.a, video\.b"),
    ],
)
def test_a_bad_answer_raises_with_its_cause(opened, scheme, answers, cause):
    with (
        canned(scheme, answers) as address,
        pytest.raises(SweepgateError, match=cause),
        opened(policy=address) as policy,
    ):
        policy.act({"instruction": "lift"})


def test_proxy_variables_are_ignored(opened, monkeypatch):
    with socket.socket() as proxy, canned("openpi", [{"actions": [1.5]}]) as address:
        proxy.bind(("127.0.0.1", 0))  # it does not listen, so a client that tried it would fail
        for name in ("http_proxy", "https_proxy", "all_proxy", "ws_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with opened(policy=address) as policy:
            assert policy.act({"instruction": ""}).tolist() == [1.5]


def test_gr00t_parts_are_left_for_a_contract_that_orders_them(opened):
    answer = [{"a": npy(np.zeros((1, 2, 3))), "b": npy(np.ones((1, 2, 4)))}, {}]
    contract = {"action": {"keys": ["action.b", "action.a"]}}
    with canned("gr00t", [CONFIG, answer]) as url, opened(policy=url, contract=contract) as policy:
        parts = policy.act({"instruction": ""})
    assert {key: part.shape for key, part in parts.items()} == {
        "action.a": (2, 3),
        "action.b": (2, 4),
    }


@pytest.mark.parametrize("scheme", ["openpi", "vla-eval", "gr00t"])
def test_a_refused_connection_raises(opened, log, scheme):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            pytest.raises(SweepgateError, match="cannot be reached"),
            opened(policy=f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}"),
        ):
            pass
    assert "refused" in log.read_text()


def test_a_command_gets_its_words_as_they_are_and_its_death_is_reported(
    opened, log, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    weights = tmp_path / "a b;$HOME{port}"
    weights.touch()
    script = "import os, sys; print(os.environ['CUDA_VISIBLE_DEVICES'], sys.argv[2:]); sys.exit(3)"
    command = [sys.executable, "-c", script, "{port}", "--dir={weights}", '{"json": 1}']
    with (
        pytest.raises(SweepgateError, match="exited with status 3") as raised,
        opened(policy="openpi://", serve=command, weights=str(weights)),
    ):
        pass
    assert str(log) in str(raised.value)
    assert f"2 {[f'--dir={weights}', command[-1]]}" in str(raised.value)


@pytest.mark.parametrize("server", ["openpi", "vla-eval", "gr00t-n1.7"])
def test_upstream_errors_and_deaths_raise_with_the_log(opened, upstream, toys, log, server):
    keys, (image, state) = upstream(server, f"{toys}:Hashing")
    before = set(psutil.Process().children())
    shown = {image: np.zeros((2, 2, 3), np.uint8), state: np.zeros(3), "instruction": "lift"}
    with opened(**keys) as policy, opened(**keys) as doomed:
        with pytest.raises(SweepgateError, match=r"(?s)reported an error: .*encode.*policy\.log"):
            policy.act(shown | {"instruction": 5})
        assert np.shape(doomed.act(shown))[-1] == 7
        for reaper in set(psutil.Process().children()) - before:
            for served in reaper.children()[:1]:  # a log's filter has none
                served.kill()
        with pytest.raises(SweepgateError, match=r"killed by SIGKILL|dropped the connection"):
            doomed.act(shown)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"policy": "groot://localhost:1"}, "policy: .*did you mean 'gr00t'"),
        ({"policy": "openpi://"}, "policy: .*should read openpi://host:port"),
        ({"policy": "openpi://localhost:99999"}, "policy: .*should read"),
        ({"policy": "openpi://localhost:{port}"}, "policy: .*should read"),
        ({"policy": "openpi://localhost", "python": "python"}, "python: a server has its own"),
        ({"policy": "openpi://localhost", "options": {"steps": 1}}, "options.steps: options do"),
        ({"policy": "gr00t://localhost", "options": {"arrays": "pickle"}}, "options.arrays: .*npy"),
        ({"policy": "model:load", "serve": SERVE}, "serve: .*has to name the protocol"),
        ({"policy": "openpi://node7.invalid", "serve": SERVE}, "policy: .*own machine"),
        ({"policy": "openpi://", "serve": SERVE[:1]}, "serve: no word holds"),
        ({"policy": "openpi://", "serve": [*SERVE, "{weights}"]}, "serve: .*has no weights"),
        ({"policy": "openpi://", "serve": ["python serve.py {port}"]}, "serve: .*no shell"),
        ({"policy": "scripted", "options": {"noise": 1}}, "options: .*takes no"),
    ],
)
def test_wrong_settings_are_refused_before_any_job(plain_benchmark, keys, message):
    with pytest.raises(SweepgateError, match=rf"checkpoints\.a\.{message}"):
        policy_digest(Checkpoint(**keys), plain_benchmark, "checkpoints.a")


def test_a_running_server_serves_one_episode_at_a_time_unless_told():
    assert instance_limit(Checkpoint(policy="gr00t://localhost")) == 1
    assert instance_limit(Checkpoint(policy="openpi://[::1]:1", options={"connections": 8})) == 8
    assert instance_limit(Checkpoint(policy="openpi://localhost:{port}", serve=SERVE)) is None

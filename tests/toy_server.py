"""An openpi server whose policy is `Rated`. As a script, it takes its port and `rate()`'s file."""

import sys
import threading
from contextlib import contextmanager

import msgpack
import numpy as np
from websockets.sync.server import serve


def _decode(value):
    if b"__ndarray__" in value:
        return np.frombuffer(value[b"data"], value[b"dtype"]).reshape(value[b"shape"])
    return value


def server(rate, port=0, noise=0.0):
    """`rate()` is asked at each query."""

    def handle(connection):
        connection.send(msgpack.packb({}))
        for message in connection:
            seen = msgpack.unpackb(message, object_hook=_decode)
            way = (seen["goal"] - seen["hand"]) / 0.05 * (1 if seen["lot"][0] < rate() else -1)
            move = np.clip(way, -1, 1) + np.random.default_rng().normal(0, noise, 3)
            connection.send(msgpack.packb({"actions": [*move, 1 - 2.0 * (abs(way).max() > 1)]}))

    return serve(handle, "127.0.0.1", port)


@contextmanager
def running(rate, noise=0.0):
    with server(rate, noise=noise) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"openpi://127.0.0.1:{listening.socket.getsockname()[1]}"


if __name__ == "__main__":
    print(sys.argv)  # as servers do
    with open(sys.argv[2].rpartition("=")[2]) as file:  # noqa: PTH123
        fixed = float(file.read())
    server(lambda: fixed, int(sys.argv[1])).serve_forever()

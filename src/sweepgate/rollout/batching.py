"""One copy of a stateless model for all the simulators of a job.

    simulators ──"my slot is ready"──▶ dispatcher ──batch──▶ model

The dispatcher hands the model whatever is waiting, so nobody waits for a batch to fill and the
other simulators step meanwhile. The model is a worker under the dispatcher's watchdog. Each
checkpoint gets a new one, so the simulators go on to the next while no model outlives its own.
"""

import logging
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property, partial
from multiprocessing.connection import Connection, wait
from typing import Any

from sweepgate.base.errors import Killed, SweepgateError, describe
from sweepgate.base.stopwatch import LOADING, spending
from sweepgate.contracts.native import Observation
from sweepgate.policies.base import Policy
from sweepgate.rollout.queries import Answer, Key, Raised, Slot, Wanted, answer
from sweepgate.rollout.workers import (
    EXIT_SECONDS,
    FORK,
    LOAD_GRACE,
    POLL_SECONDS,
    Lost,
    Workers,
    heartbeat,
)

logger = logging.getLogger(__name__)

PolicyOpener = Callable[[], AbstractContextManager[Policy]]
NamedOpener = Callable[[str], AbstractContextManager[Policy]]  # of a checkpoint
Reply = Answer | Wanted | Lost
Batch = tuple[str, list[int]]  # a checkpoint, and the slots that hold queries for it
NAME_BYTES = 1024


@contextmanager
def share(load: NamedOpener, simulators: int, patience: float) -> Iterator[NamedOpener]:
    """Processes forked in the block open a model with what is yielded, all the same at a time."""
    slots = [Slot() for _ in range(simulators)]
    # A simulator connects by passing a pipe through this pair, so there is no address to guard.
    door, inside = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def dispatch() -> None:
        door.close()  # it then reads as closed once the job and its simulators are gone
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with closing(Workers(partial(_open_model, load, slots), 1, patience)) as model:
            _Dispatcher(model).serve(inside, simulators)

    dispatcher = FORK.Process(target=dispatch)
    with door:
        with inside:
            dispatcher.start()
        try:
            yield lambda name: closing(_Client(door, slots, name))
        finally:
            dispatcher.terminate()
            dispatcher.join(2 * EXIT_SECONDS)
            dispatcher.kill()
            dispatcher.join()


@contextmanager
def _open_model(load: NamedOpener, slots: list[Slot]) -> Iterator[Callable[[Batch], Any]]:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with ExitStack() as stack:

        @cache
        def policy(name: str) -> Policy:
            heartbeat(LOAD_GRACE)
            loaded = stack.enter_context(load(name))
            heartbeat()
            return loaded

        yield lambda batch: answer(policy(batch[0]), [slots[number] for number in batch[1]])


class _Dispatcher:
    def __init__(self, model: Workers[Batch, Any]) -> None:
        self._model = model
        self._name: str | None = None  # of the checkpoint that is loaded
        self._slots: dict[Any, int] = {}  # of each simulator's pipe
        self._queries = self._batches = 0

    def serve(self, door: socket.socket, simulators: int) -> None:
        try:
            while True:
                free = set(range(simulators)) - set(self._slots.values())
                ready = wait([*self._slots, *([door] if free else [])])
                asking = [pipe for pipe in ready if pipe is not door and self._hear(pipe)]
                for pipe, reply in self._replies(asking):
                    with suppress(OSError):  # its end is noticed in the next round
                        pipe.send(reply)
                if door in ready and not self._admit(door, min(free)):
                    return
        finally:
            logger.info(
                "The shared model took %d queries in %d calls", self._queries, self._batches
            )

    def _admit(self, door: socket.socket, slot: int) -> bool:
        name, descriptors, _, _ = socket.recv_fds(door, NAME_BYTES, 1)
        for descriptor in descriptors:
            if name.decode() != self._name:
                self._model.close()
                self._name = name.decode()
                self._run([])
            pipe: Connection = Connection(descriptor)
            self._slots[pipe] = slot
            with suppress(OSError):
                pipe.send(slot)
        return bool(descriptors)

    def _hear(self, pipe: Any) -> bool:
        try:
            pipe.recv_bytes()
        except (EOFError, OSError):
            del self._slots[pipe]
            pipe.close()
        return not pipe.closed

    def _replies(self, pipes: list[Any]) -> Iterator[tuple[Any, Reply]]:
        """Only a query that fails alone, on a model that no other query has upset, is an error."""
        suspect = False
        if pipes[1:]:
            replies = self._run(pipes)
            if isinstance(replies, Sequence):
                yield from zip(pipes, replies, strict=True)
                return
            suspect = isinstance(replies, Raised)  # it may have left a dead CUDA context behind
        for pipe in pipes:
            replies = self._run([pipe])
            if isinstance(replies, Lost) and suspect:
                replies, suspect = self._run([pipe]), False
            assert not isinstance(replies, Raised)
            yield pipe, replies if isinstance(replies, Lost) else replies[0]

    def _run(self, pipes: list[Any]) -> Sequence[Reply] | Raised | Lost:
        self._queries += len(pipes)
        self._batches += bool(pipes)
        [(_, result)] = self._model.run([(str(self._name), [self._slots[pipe] for pipe in pipes])])
        if isinstance(result, Lost):
            logger.warning("The shared model is lost, and will be loaded again: %s", result.cause)
        return result


class _Client:
    """The shared model, as the policy of one simulator."""

    def __init__(self, door: socket.socket, slots: list[Slot], name: str) -> None:
        self._pipe, theirs = FORK.Pipe()
        with theirs, _connected():
            socket.send_fds(door, [name.encode()], [theirs.fileno()])
        self._slots = slots
        self._wanted: set[Key] = set()  # the frames that the model has been seen to read
        self._seed: int | None = None

    @cached_property
    def _slot(self) -> Slot:
        """Not awaited before the first query, so that the scene is built while the model loads."""
        with spending(LOADING):
            number: int = self._receive()
        return self._slots[number]

    def reset(self, seed: int) -> None:
        self._seed = seed

    def act(self, observation: Observation) -> Any:
        while True:
            self._slot.put(observation, self._wanted, self._seed)
            with _connected():
                self._pipe.send_bytes(b".")
            reply = self._receive()
            if isinstance(reply, Lost):
                kind = Killed if reply.killed else SweepgateError
                raise reply.changed or kind(f"the job's shared model failed: {reply.cause}")
            if isinstance(reply, Answer):
                self._seed = None
                return reply.output
            self._wanted |= reply.keys

    def close(self) -> None:
        self._pipe.close()

    def _receive(self) -> Any:
        """The model has a watchdog of its own, so waiting for it is no hang of the simulator."""
        with _connected():
            heartbeat(POLL_SECONDS)
            while not self._pipe.poll(POLL_SECONDS):
                heartbeat(POLL_SECONDS)
            return self._pipe.recv()


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise SweepgateError(
            f"the process that batches the job's queries has gone ({describe(error)}); "
            "run the campaign again"
        ) from error

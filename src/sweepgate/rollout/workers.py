"""Worker processes under a watchdog, so that a crash or a hang costs one job and no more."""

import gc
import logging
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from sweepgate.base.errors import Changed, Killed, describe

logger = logging.getLogger(__name__)

Job = TypeVar("Job")
Result = TypeVar("Result")
# Opened once in each worker; it gives the function that does one job.
Opener = Callable[[], AbstractContextManager[Callable[[Job], Result]]]

POLL_SECONDS = 0.5
LOAD_GRACE = 900  # seconds: a large model can take this long to load from a shared disk
RESET_GRACE = 120  # seconds: a reset may have to build the scene
EXIT_SECONDS = 10  # for a worker to close its policy and simulator
# Forking skips the imports in each worker. It is safe here: the parent holds no GL or CUDA context.
FORK = multiprocessing.get_context("fork")
_last_beat: Any = None  # in a worker: the clock that its parent watches
_playing: Any = None  # and whether its job has begun a rollout


def heartbeat(grace: float = 0) -> None:
    """Tell the watchdog, if there is one, of progress; `grace` is extra time for what is next."""
    if _last_beat is not None:
        _last_beat.value = time.monotonic() + grace


def playing() -> None:
    """From here on, how the job ends may depend on how its episode goes."""
    if _playing is not None:
        _playing.value = True


@dataclass(frozen=True)
class Lost:
    """A job that gave no result: its worker raised, died or hung."""

    cause: str
    killed: bool = False  # from outside, as by the kernel when memory runs out
    playing: bool = False  # it had begun a rollout
    changed: Changed | None = None


class _Worker(Generic[Job, Result]):
    def __init__(self, opener: Opener[Job, Result]) -> None:
        self.pipe, theirs = FORK.Pipe()
        self.beat = FORK.RawValue("d", time.monotonic() + RESET_GRACE)
        self.playing = FORK.RawValue("b", False)
        self.process = FORK.Process(target=self._serve, args=(opener, theirs))
        self.process.start()
        theirs.close()

    def _serve(self, opener: Opener[Job, Result], pipe: Connection) -> None:
        global _last_beat, _playing
        _last_beat, _playing = self.beat, self.playing
        gc.freeze()  # or a collection would copy every page of the parent's
        self.pipe.close()  # so that the parent's death reads as the end of the jobs
        try:
            with opener() as handle:
                while (job := _receive(pipe)) is not None:
                    pipe.send(handle(job))
        except Changed as error:
            with suppress(OSError):
                pipe.send(Lost(error.cause, changed=error))
        except (Exception, SystemExit) as error:
            logger.exception("the worker stops")
            with suppress(OSError):
                pipe.send(Lost(describe(error), killed=isinstance(error, Killed)))

    def give(self, job: Job) -> None:
        self.beat.value = max(self.beat.value, time.monotonic())
        self.playing.value = False
        with suppress(OSError):  # a dead worker is noticed by `poll`
            self.pipe.send(job)

    def poll(self, patience: float) -> Result | Lost | None:
        alive = self.process.is_alive()
        ready = self.pipe.poll()
        if ready and (result := _receive(self.pipe)) is not None:
            return result
        if ready or not alive:
            self.process.join(EXIT_SECONDS)
            code = self.process.exitcode or 0
            how = f"by {signal.Signals(-code).name}" if code < 0 else f"with status {code}"
            return Lost(f"the worker process died {how}", killed=code == -signal.SIGKILL)
        if time.monotonic() - self.beat.value > patience:
            self.process.kill()
            return Lost(
                f"the simulator or the policy hung: nothing happened for {patience:g} s "
                "(if it is only slow, raise sweep.watchdog)"
            )
        return None

    def stop(self) -> None:
        with suppress(OSError):
            self.pipe.send(None)
        self.process.join(EXIT_SECONDS)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _receive(pipe: Connection) -> Any:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        return None


class Workers(Generic[Job, Result]):
    """Up to `count` processes, started when needed. One that loses a job is replaced."""

    def __init__(self, opener: Opener[Job, Result], count: int, patience: float) -> None:
        self._opener, self._count, self._patience = opener, count, patience
        self._idle: list[_Worker[Job, Result]] = []
        self._busy: dict[_Worker[Job, Result], Job] = {}

    def run(
        self, jobs: Iterable[Job], meanwhile: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """Yield each job with its result as it ends. A job is drawn only when a worker is free."""
        waiting = iter(jobs)
        while True:
            while len(self._busy) < self._count and (job := next(waiting, None)) is not None:
                worker = self._idle.pop() if self._idle else _Worker(self._opener)
                worker.give(job)
                self._busy[worker] = job
            if not self._busy:
                return
            wait([worker.pipe for worker in self._busy], POLL_SECONDS)
            meanwhile()
            for worker in list(self._busy):
                if (result := worker.poll(self._patience)) is not None:
                    done = self._busy.pop(worker)
                    if isinstance(result, Lost):
                        worker.stop()
                        result = replace(result, playing=bool(worker.playing.value))
                    else:
                        self._idle.append(worker)
                    yield done, result

    def close(self) -> None:
        for worker in self._busy:
            worker.process.kill()
        for worker in (*self._idle, *self._busy):
            worker.stop()
        self._idle, self._busy = [], {}

"""The script that runs a command and leaves nothing of it behind.

A job that is killed by SIGKILL cannot clean up, and a server left over would hold its GPU. So the
command runs under this small process, which ends the command's whole tree when the job asks, when
the job is gone, or when the command itself exits.

    process_reaper.py PID_OF_THE_JOB '{"SET": "value", "UNSET": null}' COMMAND...
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

POLL_SECONDS = 0.05
GRACE_SECONDS = 3.0  # between SIGTERM and SIGKILL: enough to flush a log and release a GPU
PR_SET_CHILD_SUBREAPER = 36


def end_descendants() -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    asked: set[psutil.Process] = set()
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked.update(descendants)
        psutil.wait_procs(descendants, timeout=POLL_SECONDS)


def keep(job: int, variables: dict[str, str | None], command: list[str]) -> int:
    """Returns the command's exit status as a shell would give it."""
    if sys.platform == "linux":  # orphans, even in a session of their own, stay our descendants
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    environment = {n: v for n, v in {**os.environ, **variables}.items() if v is not None}
    try:
        # In a group of its own, so that a launcher that kills its group spares the process_reaper.
        child = subprocess.Popen(command, env=environment, process_group=0)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    while (status := child.poll()) is None and not signals and os.getppid() == job:
        time.sleep(POLL_SECONDS)
    end_descendants()
    status = status or 0
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(keep(int(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:]))

"""The GPUs that this process may use, and giving each job on one machine its own."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

NONE = ("", "-1", "NoDevFiles")
LISTING_SECONDS = 30
RETRY_SECONDS = 0.2


def visible_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` would name them."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in map(str.strip, chosen.split(",")) if gpu not in NONE]
    try:
        listing = subprocess.run(
            ["nvidia-smi", "-L"], capture_output=True, text=True, timeout=LISTING_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    cards = re.findall(r"(?m)^GPU (\d+):.*((?:\n\s+MIG .*)*)", listing)
    return [gpu for card, slices in cards for gpu in re.findall(r"MIG-[^)\s]+", slices) or [card]]


@contextmanager
def holding(slots: list[str], count: int, run: str) -> Iterator[list[str]]:
    """`count` of the slots, each a GPU, that no other job of the run holds meanwhile.

    A socket's name is the lock: the kernel frees it when the job and all its workers are gone.
    """
    while True:
        with ExitStack() as locks:
            held: list[str] = []
            for number, gpu in enumerate(slots):
                lock = locks.enter_context(socket.socket(socket.AF_UNIX))
                try:
                    if len(held) < count and gpu not in held:
                        lock.bind(f"\0sweepgate-{run}-{number}")
                        held.append(gpu)
                except OSError:
                    continue
            if len(held) == min(count, len(set(slots))):
                yield held
                return
        time.sleep(RETRY_SECONDS)

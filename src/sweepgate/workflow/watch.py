"""`sweepgate run --watch`: take each new checkpoint at once, and run the campaign again for it.

All that it knows is in files, so the same command goes on after any interruption.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locked, path_of
from sweepgate.base.manifest import MANIFEST
from sweepgate.base.recording.sweepgate_recorder import signature
from sweepgate.campaign.load import load_campaigns
from sweepgate.campaign.model import Campaign, Checkpoint
from sweepgate.campaign.readiness import unfinished_weights
from sweepgate.campaign.weights import local_matches
from sweepgate.run.activity import is_running
from sweepgate.run.held import Held, Listing, is_part, listing
from sweepgate.run.places import RESULTS
from sweepgate.run.several import assigned, move_in, stored_folders
from sweepgate.workflow.ownership import check_owner

WATCHING = "SWEEPGATE_WATCHING"  # set for a run after which more checkpoints are expected
POLL_SECONDS = 0.25
POLL_SHARE = 0.1  # of the time, at most, goes to looking at the trainer's folder
RETRY_SECONDS = (5, 900)  # after a run that wrote no tables: at first, and doubling up to


class CheckpointHolder:
    """Linking goes on while another thread waits to see whether a checkpoint is whole."""

    def __init__(self, campaign: Campaign, results: Path) -> None:
        self.campaign = campaign
        self.held = Held(results)
        # Of those that are not known to be whole.
        self._seen: dict[str, Listing] = {weights: {} for weights in self.held.begun()}
        self._turn = threading.Lock()
        self._told: set[str] = set()

    def link(self) -> None:
        with self._turn:
            taken = self.held.taken()
            for weights in (w for own in local_matches(self.campaign).values() for w in own):
                if weights not in taken or not is_part(weights, taken[weights]):
                    self._seen[weights] = self.held.take(weights, self._seen.get(weights))

    def mark(self) -> None:
        with self._turn:
            held = {weights: listing(self.held.path(weights)) for weights in self._seen}
        if not held:
            return
        # The others of their run show what a whole one looks like.
        paths = {w: w for own in local_matches(self.campaign).values() for w in own}
        paths |= {f"held {weights}": str(self.held.path(weights)) for weights in held}
        reasons = unfinished_weights(
            {n: Checkpoint(policy="", weights=p) for n, p in paths.items()}, ()
        )
        with self._turn:
            for weights, files in ((w, held[w]) for w in held if w in self._seen):
                settled = files == listing(self.held.path(weights)) and is_part(weights, files)
                if files and settled and reasons.keys().isdisjoint([weights, f"held {weights}"]):
                    self.held.mark_whole(weights, files)
                    del self._seen[weights]
                elif not path_of(weights, "").exists() and (
                    f"held {weights}" in reasons or not files
                ):
                    self.held.drop(weights)
                    del self._seen[weights]
                    _say(f"{weights} was removed before it was whole, and gets no score.")

    def repeat(self, step: Callable[[], object]) -> None:
        def loop() -> None:
            while True:
                began = time.process_time()
                try:
                    step()
                except (OSError, SweepgateError) as error:
                    if str(error) not in self._told:
                        self._told.add(str(error))
                        _say(f"Warning: a checkpoint cannot be taken yet: {error}")
                time.sleep(max(POLL_SECONDS, (time.process_time() - began) / POLL_SHARE))

        threading.Thread(target=loop, daemon=True).start()


def watch(file: Path, command: list[str], until: Path | None) -> int:
    """The status is that of the last run, which follows once `until` exists."""
    campaigns = assigned(load_campaigns(file))
    patterns = {
        str(campaign.checkpoints[name].weights): None
        for campaign in campaigns.values()
        for name in local_matches(campaign)
    }
    if not patterns:
        raise SweepgateError(
            "--watch follows a glob, and no checkpoint's `weights` is one: write it as in "
            "`weights: outputs/checkpoints/*`"
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = RESULTS / campaigns.name
    for folder in stored_folders(results):
        check_owner(campaigns.name, folder, os.path.relpath(file))
    takers = {
        label: CheckpointHolder(campaigns[label], own) for label, own in move_in(campaigns).items()
    }
    with ExitStack() as stack:
        try:
            for holder in takers.values():
                stack.enter_context(locked(holder.held.folder / "lock", wait=False))
        except BlockingIOError:
            raise SweepgateError(f"another --watch is following {campaigns.name}") from None
        end = f"{until} appears" if until else "Ctrl-C"
        _say(f"Watching {', '.join(patterns)}, until {end}.")
        for holder in takers.values():
            holder.repeat(holder.link)
            holder.repeat(holder.mark)
        try:
            return _follow(file, command, until, results, takers)
        except KeyboardInterrupt:
            _say("No longer watching. Without --watch, the same command finishes what was taken.")
            return 128 + signal.SIGINT


def _follow(
    file: Path,
    command: list[str],
    until: Path | None,
    results: Path,
    takers: dict[str, CheckpointHolder],
) -> int:
    def taken() -> list[dict[str, Listing]]:
        return [holder.held.taken() for holder in takers.values()]

    done, retry, pause = None, float("inf"), RETRY_SECONDS[0]
    while not (until and until.exists()):
        state = signature(str(file)), taken()
        if any(state[1]) and (state != done or time.monotonic() > retry):
            _read_again(file, results, takers)
            before = signature(str(results / MANIFEST))
            status = _run(command, results, {WATCHING: "1"})
            if status and signature(str(results / MANIFEST)) in (None, before):
                retry, pause = time.monotonic() + pause, min(2 * pause, RETRY_SECONDS[1])
            else:
                retry, pause = float("inf"), RETRY_SECONDS[0]
            if (done := state)[1] == taken():
                _say("Waiting for the next checkpoint.")
        time.sleep(POLL_SECONDS)
    for holder in takers.values():
        for _ in range(2):  # a copy is made on the second look
            holder.link()
        holder.mark()
    return _run(command, results, {})


def _read_again(file: Path, results: Path, takers: dict[str, CheckpointHolder]) -> None:
    try:
        edited = assigned(load_campaigns(file))
    except SweepgateError:  # the run will say what is wrong with it
        return
    if edited.name != results.name:
        return
    if edited.keys() != takers.keys():
        raise SweepgateError(f"{file} has other benchmarks now: start --watch again")
    for label, holder in takers.items():
        holder.campaign = edited[label]


def _run(command: list[str], results: Path, variables: dict[str, str]) -> int:
    if is_running(results):  # as that of a watch that was killed
        _say(f"Waiting for the run that is at work in {results}.")
    while is_running(results):
        time.sleep(POLL_SECONDS)
    return run_once(command, variables)


def run_once(command: list[str], variables: dict[str, str]) -> int:
    """All that it prints goes to standard error."""
    with subprocess.Popen(command, env=os.environ | variables, stdout=sys.stderr) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):  # Ctrl-C has reached it too, unlike SIGTERM
                process.wait(1)
            process.send_signal(signal.SIGINT)
            process.wait()
            raise


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)

"""Running another harness inside a gate's job, once for each series."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sweepgate.base.digests import digest_of
from sweepgate.base.environment import expand
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, locked, write_text
from sweepgate.base.model import Strict
from sweepgate.base.secrets import redact
from sweepgate.campaign.model import AnchorCommand
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.policies.interpreter import OUR_VARIABLES
from sweepgate.policies.process import filled, find_program, start, with_home
from sweepgate.rollout.workers import LOAD_GRACE, heartbeat
from sweepgate.run.run import Run

FOLDER = "anchors"
POLL_SECONDS = 0.5
KEPT = (
    "verdict",
    "seen",
    "headline",
    "next_step",
    "kind",
    "task",
    "evidence",
    "low_score",
)  # of a finding
RESULT_FILES = ("eval_info.json", "results.json", "*.csv", "*.json")  # in a folder, by preference


class Outcome(Strict):
    run: str
    checkpoint: str  # the one that both harnesses played
    weights: str | None
    findings: list[dict[str, Any]]


def folder_of(run: Run, name: str) -> Path:
    keys = run.keys.checkpoints[name]
    return (
        run.results
        / FOLDER
        / digest_of(keys.anchor, keys.series, run.keys.benchmark, run.starts_key(name))
    )


def outcome_of(run: Run, name: str) -> Outcome | None:
    try:
        return Outcome.model_validate_json((folder_of(run, name) / "outcome.json").read_bytes())
    except (OSError, ValidationError):
        return None


def once_a_series(
    context: Context, judge: Callable[[Context, Path], list[Finding]]
) -> Iterator[Finding]:
    """The first job to come has the series' last checkpoint judged, and the others wait for that.

    `judge` gets an empty folder. What has blocked is judged again by the next run.
    """
    assert context.name
    run, folder, rollouts = context.run, folder_of(context.run, context.name), 0
    with _turn(folder.with_suffix(".lock")):
        outcome = outcome_of(run, context.name)
        blocked = outcome and any(each["verdict"] == "fail" for each in outcome.findings)
        if outcome is None or (blocked and outcome.run != run.id):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            with _of_the_last(context) as last:
                findings, rollouts = judge(last, folder), last.rollouts * (last is not context)
            assert last.name
            outcome = Outcome(
                run=run.id,
                checkpoint=last.name,
                weights=run.keys.checkpoints[last.name].weights,
                findings=[{key: getattr(each, key) for key in KEPT} for each in findings],
            )
            write_text(folder / "outcome.json", redact(outcome.model_dump_json()))
    own = outcome.weights == run.keys.checkpoints[context.name].weights
    for number, fields in enumerate(outcome.findings):
        finding = Finding(**fields) if own else Finding(**fields).shared_from(outcome.checkpoint)
        yield replace(finding, rollouts=rollouts * (number == 0))


@contextmanager
def _turn(lock: Path) -> Iterator[None]:
    with ExitStack() as stack:
        while True:
            with suppress(BlockingIOError):
                stack.enter_context(locked(lock, wait=False))
                break
            heartbeat()
            time.sleep(POLL_SECONDS)
        yield


@contextmanager
def _of_the_last(context: Context) -> Iterator[Context]:
    """It says the most of the series. The model is unloaded, to leave the GPU to the harness."""
    assert context.name
    checkpoints = context.campaign.checkpoints
    series = [n for n in context.series if checkpoints[n].anchor == context.checkpoint.anchor]
    places = context.run.series_of(context.name).checkpoints.index
    context.close()
    if (name := max([context.name, *series], key=places)) == context.name:
        yield context
        return
    with closing(Context(context.run, name, context.cores)) as last:
        last.clearance = context.clearance
        last.set_up_runner()
        yield last


def run_script(context: Context, title: str, script: Path, request: Mapping[str, Any]) -> None:
    """One of `policies/harnesses/`, in the checkpoint's interpreter."""
    checkpoint, file = context.checkpoint, Path(request["output"], "request.json")
    python = find_program(checkpoint.python, "python") if checkpoint.python else sys.executable
    given = {"weights": _weights(context), "options": expand(checkpoint.options), **request}
    file.touch(0o600)  # the options may hold a secret
    try:
        file.write_text(json.dumps(given))
        _run(context, title, [python, str(script), str(file)], bool(checkpoint.python))
    finally:
        file.unlink()


def run_command(context: Context, folder: Path) -> None:
    """The user's. Its results are then at `results_in(folder)`."""
    anchor = context.checkpoint.anchor
    assert isinstance(anchor, AnchorCommand)
    output = (folder / "output").absolute()
    values = {"{weights}": _weights(context), "{output}": str(output)}
    words = [filled(with_home(word), values) for word in expand(anchor.run)]
    _run(context, "the anchor's command", [find_program(words[0], "anchor.run"), *words[1:]], True)
    files = [path for path in folder.glob("output*") if path.is_file()]
    for pattern in RESULT_FILES:
        files = files or sorted(output.rglob(pattern))
    if len(files) != 1:
        wrote = ", ".join(file.name for file in files[:3]) or "no CSV or JSON file"
        raise SweepgateError(f"the anchor's command wrote {wrote} at {output}; it should write one")
    with files[0].open("rb") as stream:
        kind = "json" if stream.read(100).lstrip().startswith(b"{") else "csv"
    shutil.copyfile(files[0], folder / f"results.{kind}")


def results_in(folder: Path) -> Path | None:
    return next(folder.glob("results.*"), None)


def _weights(context: Context) -> str:
    weights = context.checkpoint.weights
    return str(locate(weights, "weights")) if weights else ""


def _run(context: Context, title: str, command: Sequence[str], apart: bool) -> None:
    """It counts as hung once it has been silent for as long as a model may take to load."""
    log, size = context.run.logs / f"anchor-{context.name}.log", -1
    with start(title, command, log, variables=dict.fromkeys(OUR_VARIABLES * apart)) as peer:
        assert peer.process is not None
        while peer.process.poll() is None:
            if size != (size := log.stat().st_size):
                heartbeat(LOAD_GRACE)
            with suppress(subprocess.TimeoutExpired):
                peer.process.wait(POLL_SECONDS)
        if peer.process.returncode:
            raise peer.lost("it failed")

"""Opening a checkpoint's policy, wherever it runs."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_file, digest_of
from sweepgate.base.environment import expand
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.base.sources import find_source, import_object, split_reference, top_package
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.base import Policy
from sweepgate.policies.host import LOAD_SEED, seed_globals
from sweepgate.policies.interpreter import RemoteModel, find_remote_source, open_interpreter
from sweepgate.policies.process import find_program
from sweepgate.policies.seeded import ModelCall, seeded
from sweepgate.policies.servers.launch import open_server
from sweepgate.policies.servers.settings import Server, read_server

SCRIPTED = "scripted"
# Left alone, JAX takes 75% of a GPU and TensorFlow all of it: none is left for a second copy.
GROW_AS_NEEDED = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


def policy_digest(checkpoint: Checkpoint, benchmark: Benchmark, key: str) -> str:
    """Check `policy`, `python` and `serve` without loading the model, and digest the loader."""
    if server := read_server(checkpoint, f"{key}."):
        if server.command:
            find_program(server.command[0], f"{key}.serve")
        return digest_of(server.scheme, None if server.command else server.address)
    if checkpoint.policy == SCRIPTED:
        return _of_teacher(benchmark.teacher_digest(), checkpoint, benchmark, f"{key}.")
    _, loader = split_reference(checkpoint.policy, f"{key}.policy")
    source = policy_source(checkpoint, f"{key}.")
    assert source is not None
    return digest_of(loader, digest_file(source[1]))


def policy_source(checkpoint: Checkpoint, key: str = "") -> tuple[Path, Path] | None:
    """The import root and the file of its `load`, if it has one."""
    if checkpoint.policy == SCRIPTED or read_server(checkpoint, key):
        return None
    if checkpoint.python is not None:
        return find_remote_source(checkpoint, key)
    return find_source(split_reference(checkpoint.policy, f"{key}policy")[0], f"{key}policy")


def running_server(checkpoint: Checkpoint) -> Server | None:
    """Its server, unless each job starts its own."""
    server = read_server(checkpoint, "")
    return server if server and not server.command else None


def instance_limit(checkpoint: Checkpoint) -> int | None:
    """How many instances of the policy may be open at once; None for any number."""
    server = running_server(checkpoint)
    return server.options.connections if server else None


@contextmanager
def open_policy(
    checkpoint: Checkpoint,
    benchmark: Benchmark,
    log: Path,
    seed: int = LOAD_SEED,
    notes: Notes | None = None,
) -> Iterator[Policy]:
    """Load the policy. A process that it needs writes to `log`, and ends with the block.

    `notes` get all that it uses, wherever it runs.
    """
    notes = notes or Notes()
    _make_room()
    weights = locate(checkpoint.weights, "weights") if checkpoint.weights else None
    with ExitStack() as stack:
        if server := read_server(checkpoint, ""):
            policy = open_server(server, weights, log, notes)
        elif checkpoint.policy == SCRIPTED:
            policy = seeded(
                _of_teacher(benchmark.teacher(), checkpoint, benchmark, ""), seed_globals, SCRIPTED
            )
        elif checkpoint.python is not None:
            opened = open_interpreter(checkpoint, weights, log, seed, notes)
            interpreter = stack.enter_context(opened)
            model = benchmark.adopt(RemoteModel(interpreter))
            policy = seeded(model, interpreter.seed, checkpoint.policy)
        else:
            notes.package = top_package(split_reference(checkpoint.policy, "policy")[0])
            options = expand(checkpoint.options)
            with (model_call := ModelCall(notes))():
                load = import_object(checkpoint.policy, "policy")
                seed_globals(seed)
                model = benchmark.adopt(load(weights, **options))
            policy = seeded(model, seed_globals, checkpoint.policy, model_call)
        yield stack.enter_context(policy)


def _make_room() -> None:
    """A model that has been closed may live on in a reference cycle, or in torch's cache."""
    for name, value in GROW_AS_NEEDED.items():
        os.environ.setdefault(name, value)
    gc.collect()
    if cuda := getattr(sys.modules.get("torch"), "cuda", None):
        cuda.empty_cache()


def _of_teacher(teacher: Any, checkpoint: Checkpoint, benchmark: Benchmark, key: str) -> Any:
    """Pass on the scripted teacher, or its digest, if there is one and the checkpoint fits it."""
    for name in ("weights", "options", "python"):
        if getattr(checkpoint, name):
            raise SweepgateError(
                f"{key}{name}: `policy: {SCRIPTED}` is the benchmark's own teacher, "
                f"which takes no `{name}`; remove the key"
            )
    if teacher is None:
        raise SweepgateError(
            f"{key}policy: {benchmark.settings.name} has no scripted teacher for these suites; "
            "name a policy, as package.module:load"
        )
    return teacher

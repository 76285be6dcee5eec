"""Opening a checkpoint's policy, wherever it runs."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.base.sources import digest_source, find_source, import_object, split_reference
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.base import Policy
from sweepgate.policies.host import LOAD_SEED, seed_globals
from sweepgate.policies.interpreter import RemoteModel, find_remote_source, open_interpreter
from sweepgate.policies.seeded import seeded
from sweepgate.policies.servers.launch import open_server, server_digest
from sweepgate.policies.servers.settings import read_server

SCRIPTED = "scripted"


def policy_digest(checkpoint: Checkpoint, benchmark: Benchmark, key: str) -> str:
    """Check `policy`, `python` and `serve` without loading the model, and digest the source."""
    if server := read_server(checkpoint, f"{key}."):
        return server_digest(server, f"{key}.")
    if checkpoint.policy == SCRIPTED:
        teacher = type(_teacher(checkpoint, benchmark, f"{key}."))
        file = Path(inspect.getfile(teacher))
        depth = teacher.__module__.count(".") + (file.stem == "__init__")
        return digest_of(teacher.__qualname__, digest_source(file.parents[depth], file))
    where, loader = split_reference(checkpoint.policy, f"{key}.policy")
    if checkpoint.python is not None:
        source = find_remote_source(checkpoint, f"{key}.")
    else:
        source = find_source(where, f"{key}.policy")
    return digest_of(loader, digest_source(*source))


def instance_limit(checkpoint: Checkpoint) -> int | None:
    """How many instances of the policy may be open at once; None for any number."""
    server = read_server(checkpoint, "")
    return server.options.connections if server and not server.command else None


@contextmanager
def open_policy(
    checkpoint: Checkpoint, benchmark: Benchmark, log: Path, seed: int = LOAD_SEED
) -> Iterator[Policy]:
    """Load the policy. A process that it needs writes to `log`, and ends with the block."""
    weights = locate(checkpoint.weights, "weights") if checkpoint.weights else None
    with ExitStack() as stack:
        if server := read_server(checkpoint, ""):
            policy = open_server(server, weights, log)
        elif checkpoint.policy == SCRIPTED:
            policy = seeded(_teacher(checkpoint, benchmark, ""), seed_globals, SCRIPTED)
        elif checkpoint.python is not None:
            interpreter = stack.enter_context(open_interpreter(checkpoint, weights, log, seed))
            model = benchmark.adopt(RemoteModel(interpreter))
            policy = seeded(model, interpreter.seed, checkpoint.policy)
        else:
            load = import_object(checkpoint.policy, "policy")
            seed_globals(seed)
            model = benchmark.adopt(load(weights, **checkpoint.options))
            policy = seeded(model, seed_globals, checkpoint.policy)
        yield stack.enter_context(policy)


def _teacher(checkpoint: Checkpoint, benchmark: Benchmark, key: str) -> Any:
    for name in ("weights", "options", "python"):
        if getattr(checkpoint, name):
            raise SweepgateError(
                f"{key}{name}: `policy: {SCRIPTED}` is the benchmark's own teacher, "
                f"which takes no `{name}`; remove the key"
            )
    teacher = benchmark.teacher()
    if teacher is None:
        raise SweepgateError(
            f"{key}policy: {benchmark.settings.name} has no scripted teacher for these suites; "
            "name a policy, as package.module:load"
        )
    return teacher

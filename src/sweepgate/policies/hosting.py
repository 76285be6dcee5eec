"""Opening a checkpoint's policy, wherever it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweepgate.base.files import locate
from sweepgate.base.sources import digest_source, find_source, import_object, split_reference
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.base import Policy


def policy_digest(checkpoint: Checkpoint, benchmark: Benchmark, key: str) -> str:
    """Check `policy`, `python` and `serve` without loading the model, and digest the source."""
    where, _ = split_reference(checkpoint.policy, f"{key}.policy")
    return digest_source(*find_source(where, f"{key}.policy"))


def instance_limit(checkpoint: Checkpoint) -> int | None:
    """How many instances of the policy may be open at once; None for any number."""
    return None


@contextmanager
def open_policy(checkpoint: Checkpoint, benchmark: Benchmark, log: Path) -> Iterator[Policy]:
    """Load the policy. A process that it needs writes to `log`, and ends with the block."""
    weights = locate(checkpoint.weights, "weights") if checkpoint.weights else None
    yield benchmark.adopt(import_object(checkpoint.policy, "policy")(weights, **checkpoint.options))

"""What the search has found for other checkpoints of a series, so that it is paid for once."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sweepgate.base.digests import digest_of
from sweepgate.base.files import write_text
from sweepgate.base.model import Strict
from sweepgate.contracts.edit import Repair
from sweepgate.gates.context import Context


class Searched(Strict):
    settled: bool  # it succeeds often enough as declared to show a fault, and shows none
    repair: list[tuple[tuple[str, ...], Any]] = []  # one that rollouts have confirmed


def _path(context: Context, name: str) -> Path:
    run, keys = context.run, context.run.keys.checkpoints[name]
    key = digest_of(keys.parts, run.keys.simulator, run.starts_key(name), run.keys.teacher)
    return run.results / "verdicts" / keys.filed_as / f"search-{key}.json"


def record(context: Context, settled: bool, repair: Repair | None = None) -> None:
    assert context.name
    searched = Searched(settled=settled, repair=list((repair or {}).items()))
    write_text(_path(context, context.name), searched.model_dump_json())


def _of_others(context: Context) -> dict[str, Searched]:
    found = {}
    for name in context.series:
        try:
            found[name] = Searched.model_validate_json(_path(context, name).read_bytes())
        except (OSError, ValidationError):  # its gates have yet to run
            continue
    return found


def known_repairs(context: Context) -> list[Repair]:
    repairs: list[Repair] = [dict(each.repair) for each in _of_others(context).values()]
    return [*filter(None, repairs)][:1]


def settled_by(context: Context) -> str | None:
    """A later checkpoint of the same training run, which says more of its conventions."""
    checkpoints, own = context.campaign.checkpoints, context.checkpoint
    for name, searched in _of_others(context).items():
        other = checkpoints[name]
        later = own.step is not None and other.step is not None and other.step > own.step
        beside = Path(str(other.weights)).parent == Path(str(own.weights)).parent
        if searched.settled and later and beside:
            return name
    return None

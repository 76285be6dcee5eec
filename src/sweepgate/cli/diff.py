"""`sweepgate diff CAMPAIGN A [B]`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sweepgate.base.errors import SweepgateError, nearest

if TYPE_CHECKING:
    from sweepgate.benchmarks.base import Benchmark, Sequence
    from sweepgate.campaign.model import Campaign, Checkpoint
    from sweepgate.contracts.native import Chunk
    from sweepgate.contracts.resolve import Resolution
    from sweepgate.rollout.runner import Runner

HELP = "name the first step and key at which two contracts, or ours and another harness, differ"
STEPS = 8
TOLERANCE = 1e-5  # above the rounding of float32, and far below any convention
MAX_STEPS = 1000  # every observation is kept in memory


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN", help="a campaign file")
    parser.add_argument("a", metavar="A", help="the checkpoint whose contract is 'ours'")
    parser.add_argument(
        "b", nargs="?", metavar="B", help="'theirs': another checkpoint, or an .npz dump"
    )
    parser.add_argument("--write", type=Path, metavar="FILE", help="save ours as an .npz dump")
    parser.add_argument("--benchmark", metavar="LABEL", help="if the campaign has several")
    parser.add_argument("--suite", help="default: the campaign's first")
    parser.add_argument("--sequence", type=int, default=0, help="the start; default: 0")
    parser.add_argument("--steps", type=int, help=f"how many to take; default: {STEPS}")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=TOLERANCE,
        help=f"by how much two values may differ; 0 compares bytes; default: {TOLERANCE:g}",
    )
    parser.add_argument(
        "--seed", type=int, help="take the actions of A's policy at this seed, not a fixed wander"
    )


def run(arguments: Namespace) -> int:
    """Exit with 1 if the observations differ."""
    from sweepgate.campaign.load import load_campaign
    from sweepgate.contracts.diff import first_difference
    from sweepgate.contracts.dump import Dump, read_dump, write_dump
    from sweepgate.rollout.runner import Runner
    from sweepgate.rollout.served import served
    from sweepgate.run.derived import spelt_out

    _check(arguments)
    campaign, benchmark = spelt_out(load_campaign(arguments.campaign, arguments.benchmark))
    sequence = _sequence(benchmark, arguments.suite, arguments.sequence)
    a = _resolution(campaign, arguments.a, benchmark)
    dump = read_dump(Path(arguments.b)) if _is_dump(arguments.b) else None
    b = _resolution(campaign, arguments.b, benchmark) if arguments.b and not dump else None
    with Runner(benchmark, fast=campaign.sweep.fast) as runner:
        checkpoint = campaign.checkpoints[arguments.a]
        actions = dump.actions if dump else _actions(runner, checkpoint, sequence, arguments)
        ours = served(runner, a, sequence, actions)
        theirs = served(runner, b, sequence, actions) if b else dump.observations if dump else []
    if arguments.write:
        write_dump(arguments.write, Dump(ours, actions))
        print(f"{arguments.write}: {len(ours)} observations of {', '.join(ours[0])}")
    if not theirs:
        return 0
    print(
        f"ours: {arguments.a}\ntheirs: {arguments.b}\n{sequence.suite}, sequence {sequence.index}"
    )
    # A dump of some keys is compared in those, unless it has one that may be ours renamed.
    if dump and theirs[0].keys() < ours[0].keys():
        print(f"not in the dump: {', '.join(key for key in ours[0] if key not in theirs[0])}")
        ours = [{key: observation[key] for key in theirs[0]} for observation in ours]
    difference = first_difference(ours, theirs, (a, b) if b else None, arguments.tolerance)
    agree = (
        f"every value agrees to {arguments.tolerance:g}"
        if arguments.tolerance
        else "every byte agrees"
    )
    print(difference or f"{agree} in {len(ours)} observations of {len(ours[0])} keys")
    return int(difference is not None)


def _is_dump(name: str | None) -> bool:
    return name is not None and name.lower().endswith(".npz")


def _check(arguments: Namespace) -> None:
    if not (arguments.b or arguments.write):
        raise SweepgateError("give B, a checkpoint or an .npz dump to compare with, or --write")
    if _is_dump(arguments.b) and (arguments.steps, arguments.seed) != (None, None):
        raise SweepgateError("a dump brings its own actions: leave out --steps and --seed")
    if not arguments.tolerance >= 0:
        raise SweepgateError(f"--tolerance is {arguments.tolerance}; give a number from 0")
    if not 0 <= (arguments.steps or 0) <= MAX_STEPS:
        raise SweepgateError(f"--steps is {arguments.steps}; give a number from 0 to {MAX_STEPS}")


def _sequence(benchmark: "Benchmark", suite: str | None, index: int) -> "Sequence":
    suites: dict[str, list[Sequence]] = {}
    for sequence in benchmark.sequences():
        suites.setdefault(sequence.suite, []).append(sequence)
    suite = suite or next(iter(suites))
    if suite not in suites:
        raise SweepgateError(f"--suite: '{suite}' is not in the campaign; {nearest(suite, suites)}")
    if not 0 <= index < len(suites[suite]):
        raise SweepgateError(f"--sequence: {suite} has sequences 0 to {len(suites[suite]) - 1}")
    return suites[suite][index]


def _resolution(campaign: "Campaign", name: str, benchmark: "Benchmark") -> "Resolution":
    from sweepgate.contracts.resolve import resolve

    if name not in campaign.checkpoints:
        raise SweepgateError(
            f"the campaign has no checkpoint '{name}'; {nearest(name, campaign.checkpoints)}"
        )
    contract = campaign.checkpoints[name].contract
    resolution = resolve(contract, benchmark.conventions, campaign.benchmark.cameras)
    if resolution.status == "refused":
        raise SweepgateError(f"the contract of {name} is refused: {'; '.join(resolution.reasons)}")
    return resolution


def _actions(
    runner: "Runner", checkpoint: "Checkpoint", sequence: "Sequence", arguments: Namespace
) -> "Chunk | None":
    import numpy as np

    from sweepgate.contracts.native import Chunk
    from sweepgate.rollout.evaluator import Evaluator

    steps = STEPS if arguments.steps is None else arguments.steps
    if not steps:
        return None
    if arguments.seed is None:
        runner.go_to(sequence)
        return Chunk(runner.probe(steps))
    first = replace(sequence, subtasks=sequence.subtasks[:1])
    with (
        TemporaryDirectory() as folder,
        closing(Evaluator(runner, checkpoint, Path(folder, "policy.log"))) as evaluator,
    ):
        limited = replace(evaluator.resolution, max_steps=steps)
        (rollout,) = evaluator.play(first, arguments.seed, limited)
    if rollout.error:
        raise SweepgateError(f"{arguments.a} gave no actions: {rollout.error}")
    rows = np.concatenate([chunk.actions for chunk in rollout.chunks])
    return Chunk(rows, rollout.chunks[0].absolute)

"""Can the benchmark serve the checkpoint's contract, and is it the one that the policy has?"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from math import ceil
from textwrap import indent
from typing import Any

from sweepgate.benchmarks.base import Demonstration
from sweepgate.contracts.neighbours import Neighbour, neighbours
from sweepgate.contracts.resolve import Resolution, resolve
from sweepgate.gates import inputs, needs
from sweepgate.gates._contract import fit
from sweepgate.gates._contract.answers import Candidate, Moment, answers_along
from sweepgate.gates._contract.halving import successive_halving
from sweepgate.gates._contract.rollouts import ContractRollouts
from sweepgate.gates._contract.sign_test import PairedSignTest, run_paired_test
from sweepgate.gates._contract.stored import check_stored
from sweepgate.gates._contract.units import other_units
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Gate
from sweepgate.rollout.history import Course
from sweepgate.rollout.probe import NoAnswer

TRIES_IN_ALL = 8  # rollouts that decide whether to search, where there is no teacher
LEAST_TRIES = 2  # of each task, since one failure is common in a good checkpoint
MAX_TASKS = 12  # that are tried without a teacher
ROUNDS = 6  # the most starts on which conventions are screened


@dataclass(frozen=True)
class Trial:
    """A neighbour, why it was suspected, and how it did in pairs."""

    neighbour: Neighbour
    grounds: str
    tasks: tuple[str, ...]
    test: PairedSignTest

    @property
    def refuted(self) -> bool:
        """Pairs that both sides lose leave a convention in doubt, but not unnormalising: that draws
        any erratic policy towards the teacher's mean, so its better fit is no evidence."""
        test = self.test
        if test.error or test.wins > test.losses:
            return False
        return test.both + test.losses > 0 or not self.neighbour.yaml


def check(context: Context) -> Iterator[Finding]:
    resolution = context.evaluator.resolution
    yield judge_resolution(resolution)
    if resolution.status == "refused":
        return
    yield from check_stored(context)
    conventions, cameras = context.benchmark.conventions, context.campaign.benchmark.cameras
    candidates = [
        Candidate(neighbour, resolve(neighbour.contract, conventions, cameras))
        for neighbour in neighbours(context.checkpoint.contract, conventions, cameras)
    ] + list(other_units(context))
    try:
        yield (
            by_teacher(context, candidates)
            if context.episodes
            else by_rollouts(context, candidates, "there is no teacher")
        )
    except NoAnswer as error:
        message = f"the contract's truth is untested, since the policy gave no answer: {error}"
        yield Finding("warn", message, "bound")


def judge_resolution(resolution: Resolution) -> Finding:
    names = ("status", "transforms", "reasons", "notes")
    evidence = {name: getattr(resolution, name) for name in names}
    if resolution.status == "refused":
        message = f"the contract is refused: {'; '.join(resolution.reasons)}"
        return Finding("fail", message, "defect", evidence=evidence)
    how = "observations and actions pass through unchanged"
    if resolution.transforms:
        how = f"the contract is served by {len(resolution.transforms)} recorded transforms"
    message = ". ".join([how, *(note.rstrip(".") for note in resolution.notes)])
    return Finding("pass", message, evidence=evidence)


def by_teacher(context: Context, candidates: Sequence[Candidate]) -> Finding:
    def course(episode: Demonstration) -> Course:
        return Course(episode.start, episode.subtask, (context.benchmark.chunk(episode.actions),))

    moments = answers_along(context, candidates, [*map(course, context.episodes)])
    suspects, evidence = fit.suspects(moments), _fit_evidence(moments, candidates)
    if not suspects and not fit.resembles_teacher(moments):
        return by_rollouts(
            context, candidates, "the policy acts unlike the teacher under every contract tried"
        )
    rollouts, trials = ContractRollouts(context), []
    for suspect in suspects:
        candidate = candidates[suspect.number]
        grounds = (
            f"its actions are {suspect.misfit:.2f} from the teacher's, against "
            f"{suspect.declared_misfit:.2f} as declared"
        )
        test = run_paired_test(
            rollouts.pairs(candidate, rollouts.starts_of(suspect.tasks)), len(suspects)
        )
        trials.append(Trial(candidate.neighbour, grounds, suspect.tasks, test))
        if test.confirmed:
            break
    if trials:
        return judge_trials(trials, evidence)
    message = (
        f"none of {len(candidates)} neighbouring contracts fits the teacher's actions clearly "
        f"better than the declared one, at {len(moments)} moments"
    )
    return Finding("pass", message, evidence=evidence)


def by_rollouts(context: Context, candidates: Sequence[Candidate], why: str) -> Finding:
    if missing := needs.success(context):
        return Finding("skipped", f"the contract's truth is untested: {why}, and {missing}")
    rollouts = ContractRollouts(context)
    tasks = list(rollouts.starts)
    tried = tasks[:: ceil(len(tasks) / MAX_TASKS)]
    tries = max(LEAST_TRIES, TRIES_IN_ALL // len(tried))
    failing = {task: lost for task in tried if (lost := rollouts.mostly_lost(task, tries))}
    evidence: dict[str, Any] = {"tasks": tried, "failing": list(failing)}
    if not failing:
        message = (
            f"{why}, so the contract was tested by rollouts alone: it succeeds at least half the "
            f"time on each task tried ({len(tried)} of {len(tasks)}). A milder fault would pass"
        )
        return Finding("pass", message, "bound", evidence=evidence)
    lost = [start for turn in zip_longest(*failing.values()) for start in turn if start]
    courses = [Course(start, start.subtasks[0], rollouts.declared(start).chunks) for start in lost]
    entrants = list(fit.live(answers_along(context, candidates, courses)))
    evidence["screened"] = [candidates[number].neighbour.description for number in entrants]
    unplayed = rollouts.starts_of(failing, skip=tries)
    rounds = [*lost, *unplayed][:ROUNDS]
    winner = successive_halving(
        entrants,
        rounds,
        lambda n, start: rollouts.neighbour(candidates[n], start).outcome == "success",
    )
    if winner is None:
        message = (
            f"it rarely succeeds on {', '.join(failing)}, and no wrong convention explains that. "
            f"Since {why}, {len(entrants)} other conventions were tried by rollouts; none "
            "succeeded where yours failed. The checkpoint is weak, was trained for another robot "
            "or task, or has more than one convention wrong"
        )
        return Finding("warn", message, "bound", evidence=evidence)
    # The starts that chose the tasks and the winner would flatter it.
    fresh = [start for start in unplayed if start not in rounds]
    test = run_paired_test(rollouts.pairs(candidates[winner], fresh), rivals=1)
    grounds = f"it did best of {len(entrants)} other conventions"
    trial = Trial(candidates[winner].neighbour, grounds, tuple(failing), test)
    return judge_trials([trial], evidence)


def judge_trials(trials: Sequence[Trial], evidence: dict[str, Any]) -> Finding:
    trial = min(trials, key=lambda trial: (not trial.test.confirmed, trial.refuted))
    neighbour, test = trial.neighbour, trial.test
    evidence = evidence | {
        "neighbour": neighbour.description,
        "yaml": neighbour.yaml,
        "trials": [
            {
                "neighbour": t.neighbour.description,
                "tasks": t.tasks,
                "p": t.test.p,
                **asdict(t.test),
            }
            for t in trials
        ],
    }
    result = (
        f"With that change, on {', '.join(trial.tasks)} "
        f"{trial.grounds}, and from the same starts it succeeds "
        f"{test.both + test.wins}/{test.pairs} against {test.both + test.losses}/{test.pairs}"
    )
    if trial.refuted:
        message = f"the rollouts do not show that the policy expects {neighbour.description}. "
        return Finding("pass", message + result, evidence=evidence)
    expects = "expects" if test.confirmed else "may expect"
    seen = f"the policy {expects} {neighbour.description}. {result}"
    fix = f"write under `contract:`\n{indent(neighbour.yaml, '  ')}"
    if not neighbour.yaml:
        fix = "do that in the policy's `act`, with the statistics of its training data"
    task = trial.tasks[0] if len(trial.tasks) == 1 else None
    if test.confirmed:
        return Finding(
            "fail",
            f"{seen} (p = {test.p:.2g}). {fix[0].upper()}{fix[1:]}",
            "defect",
            task,
            evidence,
        )
    if test.error:
        seen += f" before an error ({test.error})"
    message = f"{seen}, which does not confirm it. If the training code agrees, {fix}"
    return Finding("warn", message, "sensitivity", task, evidence)


def _fit_evidence(moments: Sequence[Moment], candidates: Sequence[Candidate]) -> dict[str, Any]:
    answers = {"as declared": [moment.declared for moment in moments]}
    answers |= {candidates[n].neighbour.description: own for n, own in fit.live(moments).items()}
    misfits = {name: fit.misfits(moments, own) for name, own in answers.items()}
    means = {name: fit.overall(own) for name, own in misfits.items()}
    ranked = sorted(means, key=lambda name: (name != "as declared", means[name]))  # a plot is cut
    plot = {
        "kind": "bars",
        "x": "contract",
        "y": "distance from the teacher's actions",
        "categories": ranked,
        "series": {"all tasks": [means[name] for name in ranked]},
    }
    return {"moments": len(moments), "neighbours": len(candidates), "misfit": misfits, "plot": plot}


GATE = Gate("contract", "checkpoint", check, inputs=(inputs.teacher,))

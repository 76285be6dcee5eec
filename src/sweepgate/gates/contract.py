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
from sweepgate.gates._contract import fit
from sweepgate.gates._contract.answers import Candidate, Course, Interview, Moment
from sweepgate.gates._contract.arena import Arena
from sweepgate.gates._contract.duel import Duel, fight
from sweepgate.gates._contract.race import race
from sweepgate.gates._contract.stored import check_stored
from sweepgate.gates._contract.units import other_units
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.asking import NoAnswer

TRIES_IN_ALL = 8  # rollouts that decide whether to search, where there is no teacher
LEAST_TRIES = 2  # of each task, since one failure is common in a good checkpoint
MAX_TASKS = 12  # that are tried without a teacher
HEATS = 6  # the most starts of a race


@dataclass(frozen=True)
class Trial:
    """A neighbour, why it was suspected, and how it did in pairs."""

    neighbour: Neighbour
    grounds: str
    tasks: tuple[str, ...]
    duel: Duel

    @property
    def refuted(self) -> bool:
        """Pairs that both sides lose leave a convention in doubt, but not unnormalising: that draws
        any erratic policy towards the teacher's mean, so its better fit is no evidence."""
        duel = self.duel
        if duel.error or duel.wins > duel.losses:
            return False
        return duel.both + duel.losses > 0 or not self.neighbour.yaml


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
    how = ": all passes bit for bit"
    if resolution.transforms:
        how = f", by {len(resolution.transforms)} recorded transforms"
    message = ". ".join(
        [f"the contract is {resolution.status}{how}", *(n.rstrip(".") for n in resolution.notes)]
    )
    return Finding("pass", message, evidence=evidence)


def by_teacher(context: Context, candidates: Sequence[Candidate]) -> Finding:
    def course(episode: Demonstration) -> Course:
        return Course(episode.start, episode.subtask, (context.benchmark.chunk(episode.actions),))

    moments = Interview(context, candidates).along([*map(course, context.episodes)])
    suspects, evidence = fit.suspects(moments), _fit_evidence(moments, candidates)
    if not suspects and not fit.resembles_teacher(moments):
        return by_rollouts(
            context, candidates, "the policy acts unlike the teacher under every contract tried"
        )
    arena, trials = Arena(context), []
    for suspect in suspects:
        candidate = candidates[suspect.number]
        grounds = (
            f"its actions are {suspect.misfit:.2f} from the teacher's, against "
            f"{suspect.declared_misfit:.2f} as declared"
        )
        duel = fight(arena.pairs(candidate, arena.starts_of(suspect.tasks)), len(suspects))
        trials.append(Trial(candidate.neighbour, grounds, suspect.tasks, duel))
        if duel.confirmed:
            break
    if trials:
        return judge_trials(trials, evidence)
    message = (
        f"none of {len(candidates)} neighbouring contracts fits the teacher's actions clearly "
        f"better than the declared one, at {len(moments)} moments"
    )
    return Finding("pass", message, evidence=evidence)


def by_rollouts(context: Context, candidates: Sequence[Candidate], why: str) -> Finding:
    arena = Arena(context)
    tasks = list(arena.starts)
    tried = tasks[:: ceil(len(tasks) / MAX_TASKS)]
    tries = max(LEAST_TRIES, TRIES_IN_ALL // len(tried))
    failing = {task: lost for task in tried if (lost := arena.mostly_lost(task, tries))}
    evidence: dict[str, Any] = {"tasks": tried, "failing": list(failing)}
    if not failing:
        message = (
            f"{why}, so the contract was tested by rollouts alone: it succeeds at least half the "
            f"time on each task tried ({len(tried)} of {len(tasks)}). A milder fault would pass"
        )
        return Finding("pass", message, "bound", evidence=evidence)
    lost = [start for turn in zip_longest(*failing.values()) for start in turn if start]
    courses = [Course(start, start.subtasks[0], arena.declared(start).chunks) for start in lost]
    entrants = list(fit.live(Interview(context, candidates).along(courses)))
    evidence["raced"] = [candidates[number].neighbour.description for number in entrants]
    unplayed = arena.starts_of(failing, skip=tries)
    heats = [*lost, *unplayed][:HEATS]
    winner = race(
        entrants, heats, lambda n, start: arena.neighbour(candidates[n], start).outcome == "success"
    )
    if winner is None:
        message = (
            f"{why}. As declared, the policy mostly fails {', '.join(failing)}, and none of the "
            f"{len(entrants)} neighbouring contracts that change its actions won a start that it "
            "lost: the checkpoint is weak, was trained for another robot or task, or has more "
            "than one convention wrong"
        )
        return Finding("warn", message, "bound", evidence=evidence)
    # The starts that chose the tasks and the winner would flatter it.
    fresh = [start for start in unplayed if start not in heats]
    duel = fight(arena.pairs(candidates[winner], fresh), rivals=1)
    grounds = f"it did best in a race of {len(entrants)} neighbours"
    trial = Trial(candidates[winner].neighbour, grounds, tuple(failing), duel)
    return judge_trials([trial], evidence)


def judge_trials(trials: Sequence[Trial], evidence: dict[str, Any]) -> Finding:
    trial = min(trials, key=lambda trial: (not trial.duel.confirmed, trial.refuted))
    neighbour, duel = trial.neighbour, trial.duel
    evidence = evidence | {
        "neighbour": neighbour.description,
        "yaml": neighbour.yaml,
        "trials": [
            {
                "neighbour": t.neighbour.description,
                "tasks": t.tasks,
                "p": t.duel.p,
                **asdict(t.duel),
            }
            for t in trials
        ],
    }
    result = (
        f"With that change, on {', '.join(trial.tasks)} "
        f"{trial.grounds}, and from the same starts it succeeds "
        f"{duel.both + duel.wins}/{duel.pairs} against {duel.both + duel.losses}/{duel.pairs}"
    )
    if trial.refuted:
        message = f"the rollouts do not show that the policy expects {neighbour.description}. "
        return Finding("pass", message + result, evidence=evidence)
    expects = "expects" if duel.confirmed else "may expect"
    seen = f"the policy {expects} {neighbour.description}. {result}"
    fix = f"write under `contract:`\n{indent(neighbour.yaml, '  ')}"
    if not neighbour.yaml:
        fix = "do that in the policy's `act`, with the statistics of its training data"
    task = trial.tasks[0] if len(trial.tasks) == 1 else None
    if duel.confirmed:
        return Finding(
            "fail",
            f"{seen} (p = {duel.p:.2g}). {fix[0].upper()}{fix[1:]}",
            "defect",
            task,
            evidence,
        )
    if duel.error:
        seen += f" before an error ({duel.error})"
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

"""Is each changed instruction another task, in the same scene, that can be done?"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from sweepgate.benchmarks.base import Sequence
from sweepgate.contracts.native import View
from sweepgate.contracts.resolve import resolve
from sweepgate.gates.finding import Finding, fault, untested
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner

# Starts tried for each change, until one is in order. A teacher that solves 90% of them fails
# this many in a row once in 10,000 changes.
STARTS = 4
IDLE_STEPS = 3


@dataclass(frozen=True)
class Trial:
    """One start. The teacher's fields are None if there is none, or if it cannot play here."""

    same_start: bool
    same_words: bool
    solved_idly: bool  # the new task is done before the robot has done anything
    old_solved: bool | None = None
    new_solved: bool | None = None
    old_solves_new: bool | None = None  # the actions that did the old task pass for the new

    @property
    def settled(self) -> bool:
        """Whether another start could add nothing."""
        return self.new_solved is not False and not (self.old_solves_new or self.solved_idly)


def check_instructions(runner: Runner) -> Iterator[Finding]:
    benchmark = runner.benchmark
    changes: dict[tuple[str, str, str], list[tuple[Sequence, Sequence]]] = {}
    for sequence in benchmark.sequences():
        if changed := benchmark.change_instruction(sequence):
            key = sequence.suite, sequence.subtasks[0].task, changed.subtasks[0].task
            first = replace(sequence, subtasks=sequence.subtasks[:1])
            changes.setdefault(key, []).append((first, changed))
    runner.view = View()
    for (_, old, new), starts in changes.items():
        trials = []
        for sequence, changed in starts[:STARTS]:
            trials.append(measure(runner, sequence, changed))
            if trials[-1].settled:
                break
        yield judge(old, new, trials)


def measure(runner: Runner, sequence: Sequence, changed: Sequence) -> Trial:
    benchmark = runner.benchmark
    runner.go_to(sequence)
    idle = np.tile(runner.hold(), (IDLE_STEPS, 1))
    before, after = (
        runner.episode(start, Playback([[benchmark.chunk(idle)]]), IDLE_STEPS)[0]
        for start in (sequence, changed)
    )
    trial = Trial(
        before.start_digest == after.start_digest,
        before.subtask.instruction == after.subtask.instruction,
        after.outcome == "success",
    )
    if (teacher := benchmark.teacher()) is None:
        return trial
    # As in every replay of the teacher, the campaign's step limit does not hold.
    blind = resolve(None, benchmark.conventions, cameras=[])
    blind = replace(blind, view=View(), max_steps=benchmark.step_limit(sequence))
    old = runner.evaluate(teacher, blind, sequence)[0]
    if old.error:
        return trial
    new = runner.evaluate(teacher, blind, changed)[0]
    again = runner.episode(changed, Playback([old.chunks]), old.steps)[0]
    return replace(
        trial,
        old_solved=_solved(old),
        new_solved=_solved(new),
        old_solves_new=_solved(old) and _solved(again),
    )


def _solved(rollout: Rollout) -> bool:
    return rollout.outcome == "success"


def judge(old: str, new: str, trials: list[Trial]) -> Finding:
    last, evidence = trials[-1], {"replaces": old, "trials": [asdict(trial) for trial in trials]}
    change, tried = f"with {new} in place of {old}", f"{len(trials)} of {len(trials)} starts"
    if not all(trial.same_start for trial in trials):
        how, cure = (
            "the scene differs too",
            "have `change_instruction` keep the sequence's condition",
        )
    elif any(trial.same_words for trial in trials):
        how, cure = "the instruction is the same, so no policy could know", "reword it"
    elif all(trial.solved_idly for trial in trials):
        how = f"doing nothing succeeds on {tried}"
        cure = "choose a task that the scene has not solved"
    elif all(trial.old_solves_new for trial in trials):
        how = (
            f"the actions that do the old task succeed on {tried}, so a policy that ignores the "
            "instruction would pass"
        )
        cure = "have `begin` judge the new subtask"
    elif len(trials) == STARTS and all(t.old_solved and not t.new_solved for t in trials):
        how = (
            f"the teacher fails on {tried} and solves the old task on each, so a low score would "
            "not be the policy's"
        )
        cure = "mend the change or the teacher"
    elif last.new_solved is None:
        message = f"{change} the start is the same; no scripted teacher shows that it can be done"
        return Finding("skipped", message, "bound", new, evidence)
    elif last.settled:
        message = f"{change} the start is the same, and the teacher solves it"
        return Finding("pass", message, None, new, evidence)
    else:
        return untested(
            "It was not shown that the changed instruction can be followed.",
            f"{change} the teacher shows on none of {len(trials)} starts that it is another task "
            "and can be done; that is too little to call it broken",
            "read its score with care",
            new,
            evidence,
        )
    headline = "A changed instruction does not test whether the policy follows it."
    return fault(headline, f"{change} {how}", cure, new, evidence)

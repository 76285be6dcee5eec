"""Stores the model's answers to a few observations, so that each later load can be held to them."""

from collections.abc import Iterator
from copy import deepcopy

from sweepgate.contracts.native import Observation
from sweepgate.gates import needs
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault
from sweepgate.gates.gate import Gate, NeedsAllGates
from sweepgate.gates.moments import SEQUENCES, moments_of, probe_of
from sweepgate.gates.spread import spread
from sweepgate.policies.hosting import running_server
from sweepgate.rollout.actors import observe
from sweepgate.rollout.fingerprint import processors
from sweepgate.rollout.probe import NoAnswer
from sweepgate.run.answers import Answers, gap
from sweepgate.run.histories import History

# Starts, beside the moments of two episodes. Nothing else can tell that a server's model changed.
STARTS, SERVER_STARTS = 8, 48


def check(context: Context) -> Iterator[Finding]:
    assert context.name
    path, running = context.run.answers_path(context.name), running_server(context.checkpoint)
    answers = Answers.load(path)  # if there are any, each load has been held to them
    if answers is None or (answers.processors != processors() and not running):
        questions = _questions(context, SERVER_STARTS if running else STARTS)
        weights = context.run.keys.checkpoints[context.name].weights if running else None
        answers = Answers.take(context.probe(), questions, weights)
        if not answers.answers:
            raise NoAnswer("every question failed")
        answers.save(path)
    yield judge(answers, _same_under_other_weights(context, answers))


def further(context: Context) -> Iterator[Finding]:
    """It is asked what its lead was, which takes no rollout."""
    assert context.name and context.lead
    path, probe = context.run.answers_path(context.name), probe_of(context)
    if (theirs := context.lead.answers(context.run.results)) is None:
        raise NeedsAllGates("its lead has no stored answers")
    if (answers := Answers.load(path)) is None:
        answers = Answers.take(probe, theirs.questions, None)
        if len(answers.answers) < len(theirs.answers) or answers.repeat != theirs.repeat:
            raise NeedsAllGates("it fails, or is noisy, where its lead is not")
        answers.save(path)
    elif objection := answers.objection(probe, running=False):  # another job has just stored them
        raise NeedsAllGates(objection)
    yield judge(answers, None)


def _questions(context: Context, starts: int) -> list[Observation]:
    """The starts are of the tasks that have been posed, since another may need a new scene."""
    questions, sequences = list(moments_of(context)), spread(context.benchmark.sequences())
    posed = [(each.suite, each.subtasks[0].task) for each in sequences]
    chosen = [n for n in range(SEQUENCES, len(posed)) if posed[n] in posed[:SEQUENCES]][:starts]
    for number in sorted(chosen, key=posed.__getitem__):
        context.runner.go_to(sequences[number])
        instruction = sequences[number].subtasks[0].instruction
        questions.append(deepcopy(observe(context.runner.simulator, instruction)))
    return questions


def _same_under_other_weights(context: Context, answers: Answers) -> str | None:
    """The checkpoint under whose other weights a running server gave just these answers."""
    own = answers.weights
    for history in History.newest_first(context.run.results) if own and answers.repeat else ():
        for path in history.folder.glob("*.answers"):
            other = Answers.load(path)
            if (
                other
                and other.weights not in (None, own)
                and len(other.answers) == len(answers.answers)
            ):
                pairs = zip(other.answers, answers.answers, strict=True)
                if not any(gap(*pair) > answers.noise + other.noise for pair in pairs):
                    return history.folder.parent.name
    return None


def judge(answers: Answers, same_as: str | None) -> Finding:
    total, evidence = (
        len(answers.answers),
        {"repeatable": not answers.noise, "noise": answers.noise},
    )
    if same_as:
        return fault(
            "The policy's server seems to hold another checkpoint.",
            f"the server answers all {total} observations as a server did for other weights of "
            f"{same_as}, so it seems to hold that model",
            "start it with this checkpoint's weights",
            evidence=evidence,
        )
    within = f", within its noise of {answers.noise:.2g}" if answers.noise else ""
    message = f"its answers to {total} observations are stored; each load must repeat them{within}"
    shown = Clearance(answers_repeat=not answers.noise)
    return Finding("pass", message, evidence=evidence, clearance=shown)


GATE = Gate("answers", "checkpoint", check, further, needs=(needs.own_policy,))

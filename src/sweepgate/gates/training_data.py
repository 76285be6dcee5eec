"""Is the checkpoint evaluated on what it was trained on?

A difference alone may be meant. It blocks only if the checkpoint mostly fails, and succeeds once
that difference is taken away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice

from sweepgate.base.lazy import as_lazy
from sweepgate.benchmarks import base
from sweepgate.contracts.native import Observation
from sweepgate.gates import inputs, needs
from sweepgate.gates._training import scene, starts
from sweepgate.gates._training.difference import Difference, paired
from sweepgate.gates._training.sample import Sample, data_path, sample_of
from sweepgate.gates._training.shipped import shipped_statistics
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.gates.sign_test import FALSE_BLOCK, fisher
from sweepgate.gates.trials import Trials
from sweepgate.rollout.actors import PolicyActor
from sweepgate.rollout.pictures import served_images, thumbnail
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.record import Rollout

RECORDED_STARTS, OFFICIAL_STARTS = 8, 16  # the most that are played to compare the two
PICTURES, THUMBNAIL = 3, 224  # of each side; pixels
SIMILAR = 0.6  # of a label's letters, for it to be another wording of an instruction


def _data(context: Context) -> str | None:
    if data_path(context) or shipped_statistics(context.checkpoint):
        return None
    missing = "there is neither training data nor a file of its statistics with the weights"
    if context.campaign.teacher is None:
        return missing
    return f"{missing}; a scripted teacher runs in the same scene, so it shows no difference"


def check(context: Context) -> Iterator[Finding]:
    subtask = starts.official_starts(context)[0].subtasks[0]
    sample, natives = (
        sample_of(context, subtask.task, subtask.instruction),
        starts.first_observations(context),
    )
    first, *others = _compare(context, subtask, sample, natives)
    yield replace(first, evidence={**first.evidence, **_pictures(context, sample, natives[0])})
    yield from others


def _pictures(context: Context, sample: Sample, native: Observation) -> dict[str, object]:
    ours = served_images(context.evaluator.resolution, context.benchmark.conventions, native)
    theirs = {key: own[0] for key, own in sample.frames.items() if own[0].dtype == "uint8"}
    if not (ours and theirs):
        return {}
    sides = {"served as": ours, "in the training data": theirs}
    pictures = {
        f"{side}: {key}": thumbnail(frame, THUMBNAIL)
        for side, frames in sides.items()
        for key, frame in islice(frames.items(), PICTURES)
    }
    return {"pictures": pictures}


def _compare(
    context: Context, subtask: base.Subtask, sample: Sample, natives: Sequence[Observation]
) -> Iterator[Finding]:
    shipped = shipped_statistics(context.checkpoint)
    differences = [
        *_start_pose(context),
        *scene.differences(context, sample, natives, shipped),
        *_instruction(context, sample, subtask),
    ]
    served = [context.evaluator.resolution.adapter().observation(as_lazy(n)) for n in natives]
    ranges = dict(starts.outside(served, shipped)) or dict(
        starts.outside(served, sample.statistics)
    )
    fix = "check the starts, and the frame and units in which the contract serves it"
    differences += [Difference(words, fix) for words in list(ranges.values())[:2]]
    if not differences:
        yield Finding("pass", f"the first observations of {subtask.task} are like the data's")
        return
    try:
        yield from judge(differences, Trials(context))
    except NoAnswer as error:  # errors are for `smoke` to judge
        yield Finding("skipped", f"the policy gave no answer: {error}")


def judge(differences: Sequence[Difference], trials: Trials) -> Iterator[Finding]:
    for difference in differences if trials.failing else ():
        if shown := next(filter(None, (control(trials) for control in difference.controls)), None):
            yield fault(
                "The evaluation differs from the training data, and that lowers the score.",
                f"{difference.seen}. {shown}",
                difference.fix,
            )
            return
    score = f"It succeeds from {len(trials.tally) - len(trials.lost)} of {len(trials.tally)} starts"
    for difference in differences:
        if trials.has_verdict and len(trials.lost) <= 1:
            yield Finding("pass", f"{difference.seen}. {score} all the same", "sensitivity")
        else:
            cost = f"{score}, and whether" if trials.has_verdict else "Whether"
            yield warning(
                "The evaluation differs from the training data.",
                f"{difference.seen}. {cost} that lowers its score was not shown",
                f"if it is not meant, {difference.fix}",
            )


def _start_pose(context: Context) -> Iterator[Difference]:
    def from_recorded_starts(trials: Trials) -> str | None:
        runner, resolution, won = context.runner, context.evaluator.resolution, list[bool]()
        for episode in starts.recorded(context):
            start = context.benchmark.official_start(episode)
            if start and episode.subtask.task in trials.failing and len(won) < RECORDED_STARTS:
                runner.view = resolution.view
                runner.go_to(episode.start)
                actor = PolicyActor(context.evaluator.policy, context.benchmark, resolution, start)
                rollout = runner.attempt(
                    episode.subtask, actor, runner.step_limit(start, resolution)
                )
                won.append(trials.won(rollout))
        if 2 * sum(won) <= len(won):
            return None
        official = [
            trials.won(trials.declared(s)) for s in trials.fresh(trials.failing)[:OFFICIAL_STARTS]
        ]
        if fisher(sum(won), len(won), sum(official), len(official)) > FALSE_BLOCK:
            return None
        return (
            f"It succeeds {sum(won)}/{len(won)} from the demonstrations' starts and "
            f"{sum(official)}/{len(official)} from official ones"
        )

    if seen := starts.other_start_pose(context):
        fix = "start the robot in the home pose of the training data"
        yield Difference(seen, fix, [from_recorded_starts])


def _instruction(context: Context, sample: Sample, subtask: base.Subtask) -> Iterator[Difference]:
    ours = {t.instruction for s in context.benchmark.sequences() for t in s.subtasks}
    others = {label.casefold(): label for label in sample.instructions if label not in ours}
    nearest = get_close_matches(subtask.instruction.casefold(), others, 1, SIMILAR)
    if subtask.instruction in sample.instructions or not nearest:
        return
    wording = others[nearest[0]]

    def play(start: base.Sequence) -> Rollout:
        reworded = replace(start, subtasks=(replace(start.subtasks[0], instruction=wording),))
        return context.evaluator.play(reworded, GATE_SEED)[0]

    seen = f"the instruction is {subtask.instruction!r}, where the training data has {wording!r}"
    control = paired("With the data's wording", play, subtask.task)
    yield Difference(seen, "give the policy the wording that it was trained with", [control])


GATE = Gate(
    "training_data",
    "series",
    check,
    question="whether it is evaluated on what it was trained on",
    revision=2,
    inputs=(inputs.teacher, inputs.export),
    needs=(needs.contract, _data),
)

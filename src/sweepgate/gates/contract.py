"""Can the benchmark serve the checkpoint's contract, and is it the one that the policy has?"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from statistics import mean
from textwrap import indent
from typing import Any

from sweepgate.base.words import listed
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.resolve import Resolution
from sweepgate.contracts.wording import describe, edits_of
from sweepgate.gates import inputs
from sweepgate.gates._contract import series
from sweepgate.gates._contract.search import Found, Search
from sweepgate.gates._contract.stored import check_stored
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, untested, warning
from sweepgate.gates.gate import Gate
from sweepgate.gates.smoke import claim_of
from sweepgate.gates.trials import Trials
from sweepgate.rollout.probe import NoAnswer

SHORTFALL = 0.3  # below a claimed rate, at which the whole search runs
SUSPICION = 0.1  # the p of pairs that warn
RESTORED = 0.75  # a tuned repair blocks only if it takes the score from none to this share
WEAK = 0.25  # a rate at which a fault could hide
PLOTTED, NAMED_KEYS = 12, 4


def check(context: Context) -> Iterator[Finding]:
    resolution = context.evaluator.resolution
    yield judge_resolution(resolution)
    if resolution.status == "refused":
        return
    yield from check_stored(context)
    _ = context.episodes  # they are the campaign's, and no part of the search's budget
    try:
        yield _searched(context, Trials(context))
    except NoAnswer as error:
        yield untested(
            "The contract was not tested, since the policy gave no answer.",
            f"the policy gave no answer: {error}",
            "mend the policy's error",
            evidence={"unanswered": True},
        )


def judge_resolution(resolution: Resolution) -> Finding:
    names = ("status", "transforms", "reasons", "notes")
    evidence = {name: getattr(resolution, name) for name in names}
    if resolution.status == "refused":
        return fault(
            "The contract asks for something that this benchmark cannot give.",
            f"the contract is refused: {'; '.join(resolution.reasons)}",
            "change those keys under `contract:`; `sweepgate check` tries it in seconds",
            evidence=evidence,
        )
    how = "observations and actions pass through unchanged"
    if resolution.transforms:
        how = f"observations and actions go through {len(resolution.transforms)} conversions"
    message = ". ".join([how, *(note.rstrip(".") for note in resolution.notes)])
    return Finding("pass", message, evidence=evidence)


def _searched(context: Context, trials: Trials) -> Finding:
    claim = claim_of(context, context.benchmark.sequences())
    short = bool(claim and trials.rate < mean(map(claim.rate, trials.tally)) - SHORTFALL)
    search = Search(context, trials, short and trials.has_verdict)
    found, finding = search.run(), None
    evidence: dict[str, Any] = {"played": len(trials.tally), "lost": len(trials.lost)}
    evidence |= {"fitted": found.fitted, "tried": []}
    if found.played:
        evidence["tried"] = [describe(search.moments.editor, each) for each in found.played]
    if search.fits and found.taught:
        evidence |= {"misfit": search.fits.declared.misfit, "plot": _plot(search)}
    if found.repair:
        declared = search.fits.declared.misfit if search.fits else None
        early = context.is_early and not (short or series.known_repairs(context))
        finding = judge(search.moments.editor, found, declared, short, trials.has_verdict, early)
    blocks = bool(finding and finding.verdict == "fail")
    series.record(context, finding is None and trials.rate > WEAK, found.repair if blocks else None)
    finding = finding or _nothing_found(context, trials, found)
    weak = Clearance(weak=trials.rate <= WEAK)
    return replace(finding, evidence={**evidence, **finding.evidence}, clearance=weak)


def judge(
    editor: Editor,
    found: Found,
    misfit: float | None,
    falls_short: bool,
    has_verdict: bool,
    early: bool = False,
) -> Finding | None:
    """None if the rollouts give no reason to name it. `misfit` is the declared contract's.

    `early`: a checkpoint that is little trained gains from a larger scale too.
    """
    test, edits = found.test, edits_of(editor, found.repair)
    ours, theirs = test.both + test.losses, test.both + test.wins
    # A weak policy too may gain from another speed, crop or length of chunk.
    restored = not ours and theirs >= RESTORED * test.pairs
    telling = (
        falls_short
        or not all(edit.tuned for edit in edits)
        or ((restored or found.is_strong) and not all(edit.slight for edit in edits))
    )
    refuted = test.wins <= test.losses and test.both + test.losses > 0
    if not telling or not (test.p <= SUSPICION or (found.is_strong and not refuted)):
        return None
    words, lines = describe(editor, found.repair), editor.lines(found.repair)
    evidence: dict[str, Any] = {
        "repair": words,
        "yaml": lines,
        "tasks": found.tasks,
        "p": test.p,
        **asdict(test),
    }
    fit = ""
    if found.proposal and found.taught:
        fit = (
            f" its actions are nearer to the teacher's (a gap of {found.proposal.misfit:.2f}, not "
            f"{misfit:.2f}), and"
        )
    does = "succeeds" if has_verdict else "earns a far higher return in"
    does = "comes further in" if found.by_stages else does
    result = (
        f"With {'that change' if len(edits) == 1 else 'those changes'}, on "
        f"{listed(found.tasks)}{fit} it {does} {test.score} from the same starts"
    )
    paste = f"write under `contract:`\n{indent(lines, '  ')}"  # last, so that it can be copied
    task = found.tasks[0] if len(found.tasks) == 1 else None
    evidence["alike"] = [editor.lines(each) for each in found.alike]
    result += "".join(
        f". Its actions do not tell that from: {describe(editor, each)}" for each in found.alike
    )
    first = ""
    if any(edit.normalises for edit in edits):
        first = (
            "see that the policy finds the statistics of its training data, and applies the "
            "right kind once, since the numbers below may be only estimates. Then "
        )
    tuned = all(edit.tuned and not edit.normalises for edit in edits)
    units = all(path[:2] == ("action", "scale") for path in found.repair)
    if early and (tuned or units):
        return warning(
            "The policy does better with another convention, as is common early in training.",
            f"the policy does better with {words}. {result}",
            "nothing yet: it blocks only if the last checkpoint shows it too",
            task,
            evidence,
        )
    doubt = ". That may only make up for a fault inside the policy" * tuned
    if test.confirmed and has_verdict:
        result += f" (p = {test.p:.2g})"
        if tuned:
            return fault(
                "The policy does far better with another setting.",
                f"the policy does far better with {words}. {result}{doubt}",
                "compare with the training code. If your contract is true, waive this gate; "
                f"otherwise {paste}",
                task,
                evidence,
            )
        headline = "The policy was trained with other conventions than it is given."
        seen = f"the policy expects {words}. {result}"
        return fault(headline, seen, first + paste, task, evidence)
    result += f" before an error ({test.error})" if test.error else ""
    return warning(
        "The policy may have been trained with other conventions than it is given.",
        f"the policy may expect {words}. {result}, which is too little to be sure{doubt}",
        f"{first}if the training code agrees, {paste}",
        task,
        evidence,
    )


def _nothing_found(context: Context, trials: Trials, found: Found) -> Finding:
    played, failing = len(trials.tally), trials.failing
    score = f"it succeeds from {played - len(trials.lost)} of {played} starts"
    if not (trials.has_verdict or failing):
        message = "the contract is not tested: the benchmark reports no success"
        return Finding("skipped", message + ", and holding still does no better than the policy")
    if not failing:
        if not found.fitted:
            message = f"{score}. With no teacher, a fault that leaves such a score would pass"
            return Finding("pass", message, "bound")
        return Finding(
            "pass", f"{score}, and none of {found.fitted:,} other conventions fits it better"
        )
    own = [start for start in trials.tally if start.subtasks[0].task in failing]
    seen = f"it rarely succeeds on {listed(failing)} ({len(own) - len(trials.lost_of(failing))}"
    seen += f" of {len(own)})"
    if not trials.has_verdict:
        seen = f"on {listed(failing)} it earns no more than by holding still"
    tried = found.fitted + len(found.played)
    seen += f".{trials.where_it_stops()}"
    if tried:
        seen += f" Tried {tried:,} other conventions; none did clearly better."
    if found.unplayed:
        seen += f" {found.unplayed} rarer ones were not reached."
    if found.ignored:
        heeded = f"reads only {listed(found.keys)}" if found.keys else "ignores all"
        shown = found.ignored if found.keys and len(found.ignored) <= NAMED_KEYS else []
        seen += f" Its first action {heeded} of the state"
        seen += f", not {', '.join(shown)}." if shown else "."
    teacher, next_step = context.campaign.teacher, "nothing, if the checkpoint is known to be weak"
    if found.settled_by:
        seen += f" The later checkpoint {found.settled_by} shows no fault of their contract."
    elif teacher is None:
        next_step += (
            ". Otherwise give the campaign a teacher, such as `teacher: {source: scripted}`, with "
            "which many more causes can be found"
        )
    elif teacher.source == "scripted" and not (teacher.export and teacher.export.path):
        next_step += (
            ". Otherwise give recorded data as `teacher.source`: unlike a scripted teacher, it "
            "shows whether training had another scene or start pose"
        )
    else:
        next_step += ". Otherwise add `anchor`, to compare with the authors' own evaluation"
    headline = "The policy rarely succeeds, and no wrong convention was found to explain it."
    return untested(headline, seen.rstrip("."), next_step)


def _plot(search: Search) -> dict[str, Any]:
    assert search.fits
    best = sorted(
        (fit for fit in search.fits.fits.values() if fit and fit.repair), key=lambda fit: fit.cost
    )
    misfits = {"as declared": search.fits.declared.misfit}
    misfits |= {describe(search.moments.editor, fit.repair): fit.misfit for fit in best[:PLOTTED]}
    return {
        "kind": "bars",
        "x": "contract",
        "y": "distance from the teacher's actions",
        "categories": list(misfits),
        "series": {"all tasks": list(misfits.values())},
    }


GATE = Gate(
    "contract",
    "series",
    check,
    question="whether its contract is the one that it was trained with",
    revision=4,
    inputs=(inputs.teacher, inputs.expect, inputs.anchor),
)

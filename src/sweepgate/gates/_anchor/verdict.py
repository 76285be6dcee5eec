"""What a comparison with an anchor means."""

from collections.abc import Iterable, Mapping
from typing import Any

from sweepgate.gates._anchor.counts import sweep_alpha
from sweepgate.gates._anchor.shortfall import (
    FALSE_ALARM,
    MARGIN,
    POWER,
    TARGET_GAP,
    Compared,
    p_lower,
)
from sweepgate.gates._anchor.tasks import Anchor, Count, TaskKey
from sweepgate.gates.finding import Finding, fault, untested, warning

NAMED = 3  # tasks in one message; the evidence has them all
CAUSES = "check the contract, the step limit and the simulator's version"


def judge(compared: Mapping[TaskKey, Compared], anchor: Anchor) -> list[Finding]:
    """A finding for each task that differs, one for the others, and one for those left out."""
    differing = sorted(
        (task for task, each in compared.items() if each.state != "alike"),
        key=lambda task: compared[task].ours.rate - compared[task].theirs.rate,
    )
    findings = [_differs(task, compared[task], len(anchor.counts)) for task in differing]
    if alike := {task: each for task, each in compared.items() if each.state == "alike"}:
        findings.append(_alike(alike, "other " * bool(differing)))
    if left_out := [*anchor.missing, *(task for task in anchor.counts if task not in compared)]:
        message = (
            f"{_list(left_out)} could not be compared: the anchor has no results for "
            f"{len(anchor.missing)}, and {len(left_out) - len(anchor.missing)} had no attempt here"
        )
        if anchor.missing and anchor.unused:
            message += f"; {len(anchor.unused)} of its names match no task, as {anchor.unused[0]!r}"
        evidence = {"not_compared": left_out, "unused": anchor.unused}
        headline = "Some tasks could not be compared with the anchor."
        next_step = "check the task names in the anchor's file"
        findings.append(untested(headline, message, next_step, evidence=evidence))
    return findings


def judge_together(compared: Mapping[TaskKey, Compared]) -> list[Finding]:
    """A shortfall that is spread over the tasks, so that none of them shows it alone."""
    if len(compared) < 2 or any(each.state == "lower" for each in compared.values()):
        return []
    ours = _total(each.ours for each in compared.values())
    theirs = sum(each.theirs.rate * each.ours.episodes for each in compared.values())
    gap = (theirs - ours.successes) / ours.episodes
    p = p_lower([(each.ours, each.theirs) for each in compared.values()])
    if round(gap, 9) <= MARGIN or p > sweep_alpha(len(compared)):
        return []
    return [
        fault(
            "The tasks together score well below the authors' own results.",
            f"the {len(compared)} tasks together succeed "
            f"{_rate(ours)}, {100 * gap:.0f} points below "
            f"the anchor's rates for them (p = {p:.1g})",
            CAUSES,
            evidence=_evidence(compared),
        )
    ]


def _differs(task: TaskKey, each: Compared, tasks: int) -> Finding:
    seen = (
        f"{task[1]} succeeds {_rate(each.ours)} here and {_rate(each.theirs)} in the anchor, "
        f"{100 * abs(each.ours.rate - each.theirs.rate):.0f} points {each.state}, which is "
        f"significant at {FALSE_ALARM:.0%}" + f" over {tasks} tasks" * (tasks > 1)
    )
    evidence = _evidence({task: each})
    if each.state == "lower":
        return fault(
            "A task scores well below the authors' own results.",
            seen,
            CAUSES,
            task[1],
            evidence,
        )
    advice = "either harness can be the wrong one; compare their step limits and success checks"
    return warning(
        "A task scores well above the authors' own results.",
        seen,
        advice,
        task[1],
        evidence,
    )


def _alike(compared: Mapping[TaskKey, Compared], other: str) -> Finding:
    ours = _total(each.ours for each in compared.values())
    theirs = _total(each.theirs for each in compared.values())
    only = next(iter(compared))[1] if len(compared) == 1 else None
    seen = (
        f"{f'{only} is not' if only else f'none of the {len(compared)} {other}tasks is'} "
        f"significantly over {100 * MARGIN:.0f} points from the anchor: {_rate(ours)} here and "
        f"{_rate(theirs)} there"
    )
    gaps = [each.detectable for each in compared.values()]
    gap = None if None in gaps else max(gap or 0 for gap in gaps)
    evidence = {**_evidence(compared), "detectable_gap": gap, "power": POWER}
    reach = (
        f"a task {100 * gap:.0f} points short would be detected {POWER:.0%} of the time"
        if gap
        else "not even a fall to zero would be detected on every task"
    )
    weak = [task for task, each in compared.items() if not each.powered]
    if not weak:
        return Finding("pass", f"{seen}; {reach}", None, only, evidence)
    return untested(
        "There are too few episodes to compare with the anchor.",
        f"{seen}, but the check is underpowered for {_list(weak)}: {reach}",
        f"detecting {100 * TARGET_GAP:.0f} points takes about 20 sequences a task, and an anchor "
        "of as many episodes with a rate well above that gap",
        only,
        evidence,
    )


def _evidence(compared: Mapping[TaskKey, Compared]) -> dict[str, Any]:
    tasks = [
        {
            "suite": suite,
            "task": task,
            "successes": each.ours.successes,
            "n": each.ours.episodes,
            "anchor_successes": each.theirs.successes,
            "anchor_n": each.theirs.episodes,
            "detectable_gap": each.detectable,
        }
        for (suite, task), each in compared.items()
    ]
    series = {
        "here": [each.ours.rate for each in compared.values()],
        "anchor": [each.theirs.rate for each in compared.values()],
    }
    names = [task for _, task in compared]
    plot = {"kind": "bars", "x": "task", "y": "success rate", "categories": names, "series": series}
    return {"tasks": tasks, "plot": plot}


def _total(counts: Iterable[Count]) -> Count:
    return Count(*map(sum, zip(*counts, strict=True)))


def _rate(count: Count) -> str:
    return f"{count.successes}/{count.episodes} ({count.rate:.0%})"


def _list(tasks: list[TaskKey]) -> str:
    more = f" and {len(tasks) - NAMED} more" if len(tasks) > NAMED else ""
    return ", ".join(task for _, task in tasks[:NAMED]) + more

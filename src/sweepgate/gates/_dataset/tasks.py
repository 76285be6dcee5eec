"""Has every task kept its episodes?"""

from collections.abc import Iterator, Sequence
from statistics import median

from sweepgate.gates._dataset.survey import Survey
from sweepgate.gates.finding import Finding, fault, untested, warning

THIN = 0.1  # of the median task's episodes; CALVIN's tasks differ by less
MOSTLY = 0.75  # of the teacher's episodes, which a filter for success leaves


def judge(
    found: Survey, tasks: Sequence[str], taught: Sequence[str], is_export: bool
) -> Iterator[Finding]:
    """`taught` has the task of each of the teacher's sampled episodes."""
    counts = {task: found.counts[task] for task in tasks}
    evidence = {"episodes": counts, "unknown": found.unknown}
    if not any(counts.values()):
        yield untested(
            "The training episodes could not be matched to the tasks.",
            f"none of the data's {found.episodes} episodes is labelled with a task of the "
            "campaign or has the teacher's actions, so a lost task would go unseen",
            "label each with the task's name or instruction",
            evidence=evidence,
        )
        return
    missing = [task for task in tasks if not counts[task]]
    lost = [t for t in missing if is_export and t in taught and _is_certain(found, t, taught)]
    for task in lost:
        yield fault(
            "A task is missing from the training data.",
            f"the export has no episode of {task}, which the teacher has, and {found.episodes} of "
            "other tasks",
            "check its filter of idle steps or of failed replays, which drops a task that needs "
            "a pause; if it is left out on purpose, list the others in teacher.tasks",
            task,
            evidence,
        )
    if unseen := [task for task in missing if task not in lost]:
        doubt = f", though {found.unknown} episodes name no task" if found.unknown else ""
        yield untested(
            "Some tasks were not found in the training data.",
            f"no episode of {_some(unseen)} was found in the data{doubt}",
            "if the checkpoints should have been trained on them, check the filter of idle steps "
            "or of failed replays",
            evidence=evidence,
        )
    typical = median(counts.values())
    if thin := [task for task in tasks if 0 < counts[task] < THIN * typical]:
        yield warning(
            "Some tasks have very few training episodes.",
            f"{_some(thin)} kept under {THIN:.0%} of the {typical:.0f} episodes of a typical task",
            "check the filter of idle steps or of failed replays",
            evidence=evidence,
        )
    if not missing and not thin:
        message = f"every task has episodes in the data, at least {min(counts.values())}"
        yield Finding("pass", message, evidence=evidence)


def _is_certain(found: Survey, task: str, taught: Sequence[str]) -> bool:
    """Unknown episodes may be this task's in other words, unless labels and actions agree."""
    if not found.unknown:
        return True
    others = [number in found.held for number, other in enumerate(taught) if other != task]
    by_actions = taught.count(task) > 1 and sum(others) >= max(MOSTLY * len(others), 1)
    return by_actions and found.named == set(found.counts)


def _some(tasks: Sequence[str]) -> str:
    return ", ".join(tasks[:5]) + (f" and {len(tasks) - 5} more" if len(tasks) > 5 else "")

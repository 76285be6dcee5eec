"""Reading the results that another harness wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweepgate.base.documents import read_json
from sweepgate.base.errors import SweepgateError
from sweepgate.base.sheets import read_sheet

MAX_JSON_BYTES = 50_000_000  # vla-eval writes some 500 bytes for an episode
MAX_EPISODES = 1_000_000  # of one task
CSV = "CSV"
FORMATS = (
    "give a CSV file with the columns task, successes and episodes, CALVIN's results.json, "
    "lerobot-eval's eval_info.json or vla-eval's aggregate JSON"
)
CALVIN_CHAINS = 1000  # asked for another number, CALVIN draws other chains


@dataclass(frozen=True)
class Entry:
    """One task's results, under the file's own name for it, if it has one."""

    label: str
    successes: int
    episodes: int
    suite: str = ""


@dataclass(frozen=True)
class Chain:
    """How many subtasks of an official sequence were solved."""

    index: int
    solved: int


def read_results(path: Path, step: int | None = None) -> tuple[str, list[Entry | Chain]]:
    """The format's name, and the results. `step` chooses among the epochs of CALVIN's file."""
    if path.suffix.lower() != ".json":
        return CSV, list(_sheet(path))
    data = read_json(path, MAX_JSON_BYTES)
    try:
        if "per_task" in data or "per_episode" in data:
            return "lerobot-eval", list(_lerobot(data))
        if "tasks" in data:
            return "vla-eval", list(_vla_eval(data))
        return "CALVIN", list(_calvin(data, step))
    except SweepgateError as error:
        raise SweepgateError(f"{path}: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        lacks = f" (it lacks {error})" if isinstance(error, KeyError) else ""
        raise SweepgateError(f"{path} is in no known format{lacks}; {FORMATS}") from error


def _sheet(path: Path) -> Iterator[Entry]:
    for row in read_sheet(path, ("task", "successes", "episodes"), ("suite",)):
        if row.is_total("task", "suite"):
            continue
        if not row["task"]:
            raise row.error("the task is empty; name it, or delete the row")
        counts = row.integer("successes"), row.integer("episodes")
        try:
            yield _entry(row["task"], *counts, row["suite"])
        except SweepgateError as error:
            raise row.error(str(error)) from error


def _calvin(data: Any, step: int | None) -> Iterator[Entry]:
    epochs = {"": data} if "task_info" in data else data
    tasks = {epoch: results["task_info"] for epoch, results in epochs.items()}
    if len(tasks) > 1 and str(step) not in tasks:
        raise SweepgateError(
            f"it holds the epochs {', '.join(tasks)}; set the checkpoint's `step` to one of "
            "them, or keep only one in the file"
        )
    for task, counts in tasks.get(str(step), next(iter(tasks.values()), {})).items():
        yield _entry(task, counts["success"], counts["total"])


def _lerobot(data: Any) -> Iterator[Entry]:
    if "per_task" not in data:  # the file of a single environment, which names no task
        yield _tally("", [episode["success"] for episode in data["per_episode"]])
    for task in data.get("per_task", ()):
        yield _tally(str(task["task_id"]), task["metrics"]["successes"], task["task_group"])


def _vla_eval(data: Any) -> Iterator[Entry | Chain]:
    params = (data.get("config") or {}).get("params") or {}
    for task in data["tasks"]:
        # vla-eval scores an episode that crashed as a failure. Here it is neither.
        metrics = [e["metrics"] for e in task["episodes"] if not e.get("failure_reason")]
        if chain := re.fullmatch(r"seq_(\d{1,9})", task["task"]):
            if params.get("num_sequences", CALVIN_CHAINS) != CALVIN_CHAINS:
                raise SweepgateError(
                    f"it ran {params['num_sequences']} chains, which are not the official "
                    f"{CALVIN_CHAINS}, and does not name their tasks; give a CSV file instead"
                )
            # Further episodes of one chain share its start.
            yield from (Chain(int(chain[1]), _whole(m["completed_subtasks"])) for m in metrics[:1])
        else:
            yield _tally(task["task"], [m["success"] for m in metrics], params.get("suite", ""))


def _tally(label: str, outcomes: list[Any], suite: object = "") -> Entry:
    if any(outcome not in (0, 1) for outcome in outcomes):
        raise SweepgateError(f"a success of the task {label!r} is neither true nor false")
    return _entry(label, sum(map(int, outcomes)), len(outcomes), str(suite))


def _entry(label: str, successes: object, episodes: object, suite: str = "") -> Entry:
    entry = Entry(label, _whole(successes), _whole(episodes), suite)
    if entry.successes > entry.episodes:
        raise SweepgateError(
            f"{label!r} has {successes} successes in {episodes} episodes; give counts, not percent"
        )
    return entry


def _whole(value: object) -> int:
    if not isinstance(value, int | float) or not 0 <= value <= MAX_EPISODES or value % 1:
        raise SweepgateError(f"{value!r} is not a count from 0 to {MAX_EPISODES:,}")
    return int(value)

"""A campaign with several benchmarks has a run on each, in a folder of its own."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import write_text
from sweepgate.base.manifest import MANIFEST, OUT_OF_DATE, read_manifest
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.several import ByBenchmark
from sweepgate.run.activity import is_running
from sweepgate.run.checkpoint_list import CHECKPOINT_LIST
from sweepgate.run.description import ask_adapter
from sweepgate.run.held import Held
from sweepgate.run.places import RESULTS, SEVERAL
from sweepgate.run.planning import new_id, plan_run
from sweepgate.run.run import LOCK, RUNS, Run
from sweepgate.run.suites import suites_of

RECORD = "benchmarks.json"  # in the folder of the whole campaign's run: each label's identity


def new_runs(campaigns: ByBenchmark, folders: Mapping[str, Path], watching: bool) -> list[Run]:
    runs, run = [], new_id()
    for label, campaign in assigned(campaigns).items():
        with campaigns.about(label):
            runs.append(plan_run(campaign, label, folders[label], run, watching))
    return runs


def assigned(campaigns: ByBenchmark) -> ByBenchmark:
    """A checkpoint that names suites is on those benchmarks alone that have one of them."""
    if len(campaigns) == 1:
        return campaigns
    found, wanted, offered = ByBenchmark(), dict[tuple[str, str], None](), dict[str, list[str]]()
    for label, campaign in campaigns.items():
        with campaigns.about(label):
            known = _suites(campaign)
        checkpoints = {}
        for name, one in campaign.checkpoints.items():
            wanted |= dict.fromkeys((name, suite) for suite in one.suites or ())
            offered.setdefault(name, []).extend(known)
            if (own := one.suites and [s for s in one.suites if s in known]) != []:
                checkpoints[name] = one.model_copy(update={"suites": own})
        found[label] = campaign.model_copy(update={"checkpoints": checkpoints})
    for name, suite in wanted:
        if suite not in offered[name]:
            raise SweepgateError(
                f"checkpoints.{name}.suites: none of its benchmarks is run on '{suite}'; "
                f"{nearest(suite, offered[name])}"
            )
    return found


def _suites(campaign: Campaign) -> list[str]:
    if campaign.benchmark.suites or not any(one.suites for one in campaign.checkpoints.values()):
        return campaign.benchmark.suites or []
    return ask_adapter(campaign, suites_of)


def folders_for(campaigns: ByBenchmark) -> dict[str, Path]:
    top = RESULTS / campaigns.name
    return {label: top / SEVERAL / label if len(campaigns) > 1 else top for label in campaigns}


def stored_folders(top: Path) -> list[Path]:
    """Those that hold some benchmark's work."""
    folders = top, *sorted((top / SEVERAL).glob("*/"))
    return [
        each for each in folders if (each / CHECKPOINT_LIST).exists() or (each / "shards").exists()
    ]


def homes_of(campaigns: ByBenchmark) -> dict[str, Path]:
    """Where each one's work lies now: a benchmark may have got company, or another label."""
    homes, stored = folders_for(campaigns), stored_folders(RESULTS / campaigns.name)
    spare = {folder: _settings_in(folder) for folder in stored if folder not in homes.values()}
    for keys in ("name", "suites", "options"), ("name",):
        for label in (label for label in homes if homes[label] not in stored):
            now = campaigns[label].benchmark.model_dump(mode="json")
            alike = (f for f, then in spare.items() if all(then.get(k) == now[k] for k in keys))
            if home := next(alike, None):
                homes[label] = home
                del spare[home]
    return homes


def _settings_in(folder: Path) -> dict[str, object]:
    """The `benchmark` of the campaign that was last run there."""
    files = sorted(folder.glob(f"{RUNS}/*/run.json"), reverse=True)
    for file in *files, folder / MANIFEST, folder / OUT_OF_DATE / MANIFEST:
        with suppress(OSError, ValueError, KeyError):
            return dict(json.loads(file.read_bytes())["campaign"]["benchmark"])
    return {}


def move_in(campaigns: ByBenchmark) -> dict[str, Path]:
    """Bring each benchmark's work to its folder. If that is interrupted, the next call goes on."""
    folders, top = folders_for(campaigns), RESULTS / campaigns.name
    for label, home in homes_of(campaigns).items():
        if home == (folder := folders[label]):
            continue
        if is_running(top):
            raise SweepgateError(f"another run is at work in {top}; wait for it")
        try:
            _move(home, folder)
        except OSError as error:
            raise SweepgateError(f"{home} cannot be moved to {folder}: {error}") from error
    return folders


def _move(home: Path, folder: Path) -> None:
    """It deletes nothing. A sheet of real trials stays, since the campaign may name it."""
    if Held(home).folder.exists() and not Held(folder).folder.exists():
        Held(home).folder.rename(Held(folder).folder)
    folder.mkdir(parents=True, exist_ok=True)
    last = {"shards": 1, CHECKPOINT_LIST: 2, RUNS: 3, MANIFEST: 4}  # by which a folder is known
    for entry in sorted(home.iterdir(), key=lambda entry: last.get(entry.name, 0)):
        stays = entry.name in (SEVERAL, LOCK) or entry.suffix == ".csv"
        if not (stays or (folder / entry.name).exists()):
            entry.rename(folder / entry.name)


def save_record(top: Path, runs: list[Run]) -> None:
    identities = {run.label: run.identity for run in runs}
    write_text(top / RUNS / runs[0].id / RECORD, json.dumps(identities))


def read_record(top: Path, run: str) -> dict[str, str]:
    return dict(json.loads((top / RUNS / run / RECORD).read_bytes()))


def benchmark_folders(top: Path) -> dict[str, Path]:
    """By label, as of the last run that was begun. Empty if that had one benchmark."""
    begun = sorted([*top.glob(f"{RUNS}/*/{RECORD}"), *top.glob(f"{RUNS}/*/run.json")])
    labels: Mapping[str, object] = {}
    if begun and begun[-1].name == RECORD:
        labels = read_record(top, begun[-1].parent.name)
    elif not begun and (top / MANIFEST).exists():
        labels = read_manifest(top).get("benchmarks", {})
    return {label: top / SEVERAL / label for label in labels}

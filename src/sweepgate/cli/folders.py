"""A campaign's results folder, from whatever the user calls it."""

from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE

CAMPAIGN_HELP = f"its name, folder or file, such as {CAMPAIGN_FILE}"


def results_folder(where: Path) -> Path:
    from sweepgate.campaign.load import load_campaigns
    from sweepgate.run.places import RESULTS

    folder = RESULTS / load_campaigns(where).name if where.is_file() else RESULTS / where
    if not (folder.is_dir() or where.is_dir()):
        raise SweepgateError(f"no campaign has been started in {folder}")
    return folder if folder.is_dir() else where


def each_benchmark(folder: Path) -> list[Path]:
    from sweepgate.run.several import benchmark_folders

    return list(benchmark_folders(folder).values()) or [folder]


def require_one_benchmark(folder: Path) -> None:
    if (own := each_benchmark(folder)) != [folder]:
        raise SweepgateError(
            f"{folder} has several benchmarks; name the folder of one: {', '.join(map(str, own))}"
        )

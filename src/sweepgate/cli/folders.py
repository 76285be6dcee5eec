"""A campaign's results folder, from whatever the user calls it."""

from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE

CAMPAIGN_HELP = f"its name, folder or file, such as {CAMPAIGN_FILE}"


def results_folder(where: Path) -> Path:
    from sweepgate.campaign.load import load_campaign
    from sweepgate.run.run import RESULTS

    folder = RESULTS / load_campaign(where).campaign if where.is_file() else RESULTS / where
    if not (folder.is_dir() or where.is_dir()):
        raise SweepgateError(f"no campaign has been started in {folder}")
    return folder if folder.is_dir() else where

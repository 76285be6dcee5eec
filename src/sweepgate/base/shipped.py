"""The workflow's own files, in a wheel or in a checkout."""

from __future__ import annotations

from pathlib import Path

CAMPAIGN_FILE = "campaign.yaml"


def shipped() -> Path:
    """The folder with the Snakefile, `workflow/`, `profiles/` and `config/`."""
    package = Path(__file__).parents[1]
    return package / "_shipped" if (package / "_shipped").is_dir() else package.parents[1]

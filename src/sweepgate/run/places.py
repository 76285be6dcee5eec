"""Where a campaign's results lie."""

from pathlib import Path

RESULTS = Path("results")
SEVERAL = "benchmarks"  # in the results of a campaign that has several: a folder for each label


def place_of(results: Path) -> str:
    """Its path within `results/`: the campaign's name, and the label where there are several."""
    return "/".join(results.parts[-3:]) if results.parent.name == SEVERAL else results.name

"""Where a campaign's results lie."""

from pathlib import Path

RESULTS = Path("results")
SEVERAL = "benchmarks"  # in the results of a campaign that has several: a folder for each label


def names_of(results: Path) -> list[str]:
    """The campaign's name, and then the benchmark's label if it has several."""
    return [results.parts[-3], results.name] if results.parent.name == SEVERAL else [results.name]


def place_of(results: Path) -> str:
    """Its path within `results/`."""
    return f"/{SEVERAL}/".join(names_of(results))

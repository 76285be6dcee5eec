"""`sweepgate compare A B`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweepgate.base.errors import SweepgateError
from sweepgate.cli.folders import require_one_benchmark

if TYPE_CHECKING:
    import pyarrow as pa

    from sweepgate.analysis.across import Difference, Pairing
    from sweepgate.base.manifest import Manifest

HELP = "list what differs between two campaigns, then compare their checkpoints in pairs"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="a folder results/<campaign>")
    parser.add_argument("b", type=Path, metavar="B", help="another")
    parser.add_argument(
        "--all-pairs",
        action="store_true",
        help="each checkpoint of A against each of B, even where both have the same names",
    )
    parser.add_argument("--tasks", action="store_true", help="print each task and chain step too")
    parser.add_argument("--output", type=Path, help="write every comparison to this Parquet file")


def run(arguments: Namespace) -> int:
    """Exit with 1 if nothing could be paired."""
    from sweepgate.analysis.across import SIDES, compare_across, differences
    from sweepgate.base.manifest import MANIFEST, OUT_OF_DATE, read_manifest
    from sweepgate.base.tables import write_table
    from sweepgate.report.notes import with_notes

    folders = arguments.a, arguments.b
    for folder in folders:
        require_one_benchmark(folder)
    manifest_a, manifest_b = (
        read_manifest(f) if (f / MANIFEST).exists() or (f / OUT_OF_DATE).exists() else {}
        for f in folders
    )
    a, b = map(_rollouts, folders, (manifest_a, manifest_b))
    names_a, names_b = (table["checkpoint"].unique().to_pylist() for table in (a, b))
    pairs = list(product(names_a, names_b))
    if _names(manifest_a, names_a) == _names(manifest_b, names_b) and not arguments.all_pairs:
        pairs = [(name, name) for name in names_a if name in names_b]

    print(f"A: {arguments.a}\nB: {arguments.b}\n")
    if manifest_a and manifest_b:
        _show_differences(differences(manifest_a, manifest_b, pairs))
    else:
        bare = arguments.b if manifest_a else arguments.a
        print(f"{bare} has no manifest.json, so what differs between the campaigns is unknown.")

    pairing = compare_across(a, b, pairs)
    _show_pairing(pairing)
    if not pairing.comparisons.num_rows:
        print("No episode pairs up, so nothing is compared. Each campaign alone:")
        _show_scores({"A": a, "B": b})
        return 1
    notes = {
        side + name: manifest.get("checkpoints", {}).get(name, {}).get("notes", {})
        for side, manifest, names in zip(
            SIDES, (manifest_a, manifest_b), (names_a, names_b), strict=True
        )
        for name in names
    }
    comparisons = with_notes(pairing.comparisons, notes)
    _show_comparisons(comparisons, arguments.tasks)
    if arguments.output:
        try:
            write_table(arguments.output, comparisons)
        except OSError as error:
            raise SweepgateError(f"--output: {arguments.output}: {error.strerror}") from error
    return 0


def _rollouts(folder: Path, manifest: "Manifest") -> "pa.Table":
    """Without the blocked checkpoints, whose rollouts may be part of a sweep and are no score."""
    import pyarrow.compute as pc

    from sweepgate.analysis.across import NEEDED
    from sweepgate.base.tables import read_table

    path = folder / "rollouts.parquet"
    if not path.exists():
        raise SweepgateError(
            f"{folder} has no rollouts.parquet; name the folder results/<campaign> "
            "of a campaign whose sweep has run"
        )
    rollouts = read_table(path, NEEDED)
    for name, checkpoint in manifest.get("checkpoints", {}).items():
        if checkpoint.get("blocked"):
            print(f"{name} of {folder} is left out, since a gate blocks it.")
        elif checkpoint.get("finished") and not checkpoint.get("compared", True):
            print(f"{name} of {folder} is left out, since it has no score under that campaign.")
        else:
            continue
        rollouts = rollouts.filter(pc.field("checkpoint") != name)
    if not rollouts.num_rows:
        raise SweepgateError(f"{folder} has no score to compare; its report.html says why")
    return rollouts


def _names(manifest: "Manifest", swept: list[str]) -> set[str]:
    return set(manifest.get("checkpoints", swept))


def _show_differences(found: Sequence["Difference"]) -> None:
    def shown(value: Any) -> str:
        return "not set" if value is None else json.dumps(value, ensure_ascii=False)

    print("What differs:" if found else "Contracts, versions and protocol are the same.")
    for change in found:
        print(f"  {change.kind}: {change.key}: {shown(change.a)} in A, {shown(change.b)} in B")


def _show_pairing(pairing: "Pairing") -> None:
    print(f"\nSequences paired: {pairing.paired:,}.")
    if pairing.other_start:
        print(f"Left out, since their starts differ between A and B: {pairing.other_start:,}.")
    if pairing.unshared:
        print(f"Left out, since only one campaign has them: {pairing.unshared:,}.")


def _show_comparisons(comparisons: "pa.Table", tasks: bool) -> None:
    from sweepgate.analysis.comparisons import HEADLINE

    for row in comparisons.to_pylist():
        if tasks or row["family"] == HEADLINE:
            print(
                f"\n{row['a']} - {row['b']}, {_figure(row)}\n"
                f"  {row['difference']:+.3f} [{row['low']:+.3f}, {row['high']:+.3f}], "
                f"n = {row['n']:,}, p = {row['p']:.2g} "
                f"({row['p_adjusted']:.2g} by Holm, in a family of {row['family_size']:,})\n"
                f"  {row['verdict']}"
            )
            if row["notes"]:
                print(f"  ({row['notes']})")


def _show_scores(campaigns: dict[str, "pa.Table"]) -> None:
    from sweepgate.analysis.summary import summarize

    for side, rollouts in campaigns.items():
        for row in summarize(rollouts).to_pylist():
            if row["task"] is None and row["value"] is not None:
                span = "" if row["low"] is None else f" [{row['low']:.3f}, {row['high']:.3f}]"
                print(f"  {side}:{row['checkpoint']}, {_figure(row)}: {row['value']:.3g}{span}")


def _figure(row: dict[str, Any]) -> str:
    parts: Iterable[str | None] = row["suite"], row["task"], row["variant"], row["metric"]
    return " ".join(filter(None, parts))

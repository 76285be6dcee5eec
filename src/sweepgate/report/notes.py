"""What must be said beside a figure: where it is not the official protocol's, or not a score."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.candidates import Candidates
from sweepgate.base.tables import NOTES
from sweepgate.benchmarks.base import Benchmark
from sweepgate.benchmarks.renderers import FALLBACKS, backend_of
from sweepgate.contracts.model import limit_in
from sweepgate.gates.finding import Finding
from sweepgate.run.checkpoint_list import entry_of
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import NOMINAL
from sweepgate.sweep.store import Collected

Notes = Mapping[str, Mapping[str, list[str]]]  # by checkpoint and suite

GONE = "no longer on disk"
STOPPED, LEADS = (
    "stopped early, since others did as well or better",
    "leads so far, and is not yet whole",
)
SEPARATOR = "; "


def notes_of(
    run: Run, findings: list[Finding], swept: Mapping[str, Collected], candidates: Candidates
) -> Notes:
    benchmark, official = run.benchmark, run.benchmark.description.official_starts
    limits: dict[str, set[int]] = {}
    for sequence in benchmark.sequences():
        limits.setdefault(sequence.suite, set()).add(benchmark.step_limit(sequence))
    notes: dict[str, dict[str, list[str]]] = {}
    drawn = {
        name: {origin["renderer"] for origin in each.origins.values() if origin.get("renderer")}
        for name, each in swept.items()
    }
    mixed = len(set().union(*drawn.values())) > 1
    for name, collected in swept.items():
        gone, keys = run.gone.get(name), run.keys.checkpoints[name]
        entry = gone.entry if gone else entry_of(run.campaign, name, keys, scored=False)
        blocking = dict.fromkeys(f.gate for f in findings if f.blocks and f.checkpoint == name)
        fallbacks = {backend_of(renderer) for renderer in drawn[name]}.intersection(FALLBACKS)
        first = [f"BLOCKED by {gate}" for gate in blocking] + [GONE] * bool(gone)
        if name in candidates.partial:
            first.append(LEADS if name in candidates.leading else STOPPED)
        if gone and gone.changes:
            first.append(f"not compared, since {gone.changes[0]} after it was scored")
        last = [
            *benchmark.departures(),
            *(f"drawn with the fallback renderer {r}" for r in sorted(fallbacks)),
            *(f"drawn with {r}, unlike others" for r in sorted(drawn[name]) if mixed),
            *(f"gate {gate} waived" for gate in entry.waived),
        ]
        nominal = collected.rollouts.select(["suite", "sequence", "variant"]).filter(
            pc.field("variant") == NOMINAL
        )
        counts = nominal.group_by("suite").aggregate([("sequence", "count_distinct")]).to_pylist()
        starts = {row["suite"]: row["sequence_count_distinct"] for row in counts}
        uncertain = set(
            collected.rollouts.select(["suite", "uncertain"])
            .filter(pc.field("uncertain"))["suite"]
            .to_pylist()
        )
        notes[name] = {
            suite: [
                *first,
                *_protocol(
                    limit_in(entry.max_steps, suite),
                    own,
                    starts.get(suite, 0),
                    None if name in candidates.partial else official.get(suite),
                    benchmark,
                ),
                *last,
                *["interval widened for errors"] * (suite in uncertain),
            ]
            for suite, own in limits.items()
            if suite in (run.suites_of(name) or limits)
        }
    return notes


def _protocol(
    max_steps: int | None, limits: set[int], starts: int, official: int | None, benchmark: Benchmark
) -> Iterator[str]:
    if max_steps and limits != {max_steps}:
        span = " to ".join(f"{limit:,}" for limit in sorted({min(limits), max(limits)}))
        yield f"step limit {max_steps:,}, not the official {span}"
    if isinstance(benchmark.requested.sequences, str):
        yield "starts from a file, not the official ones"
    elif official and starts < official:
        yield f"{starts:,} of the {official:,} official starts"
    elif official and starts > official:
        yield f"{starts:,} starts, not the official {official:,}"


def with_notes(table: pa.Table, notes: Notes) -> pa.Table:
    """A table of figures, with its last column. A comparison has the notes of both checkpoints."""
    sides = [side for side in ("checkpoint", "a", "b") if side in table.column_names]
    keys = table.select([*sides, "suite"])
    columns = (column.fill_null("") for column in keys.columns)
    joined = pc.binary_join_element_wise(*columns, "\n").combine_chunks().dictionary_encode()

    def text(key: str) -> str | None:
        *names, suite = key.split("\n")
        suites = [suite] if suite else notes[names[0]]
        own = {name: [n for each in suites for n in notes[name].get(each, [])] for name in names}
        said = (
            note if all(note in each for each in own.values()) else f"{name}: {note}"
            for name in own
            for note in own[name]
        )
        return SEPARATOR.join(dict.fromkeys(said)) or None

    texts = pa.array(map(text, joined.dictionary.to_pylist()), pa.string())
    return table.append_column(NOTES, texts.take(joined.indices))


def lettered(texts: list[str | None]) -> dict[str, str]:
    """A letter for each note in these cells of the last column: a, b, ... z, aa, bb."""
    notes = dict.fromkeys(note for text in texts if text for note in text.split(SEPARATOR))
    return {note: chr(ord("a") + n % 26) * (n // 26 + 1) for n, note in enumerate(notes)}


def letters_of(text: str | None, letters: Mapping[str, str]) -> str:
    return ",".join(sorted(letters[note] for note in text.split(SEPARATOR))) if text else ""

"""Which row of the paper's table each checkpoint has."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sweepgate.analysis.candidates import Candidates
from sweepgate.base.manifest import Manifest
from sweepgate.base.tables import BENCHMARK, NOTES
from sweepgate.report.grid import Figure
from sweepgate.report.notes import SEPARATOR


@dataclass(frozen=True)
class Row:
    model: str  # its `model`, or else the name of its entry
    declared: bool  # by `model`
    suffix: str | None  # where the model has several checkpoints for a suite
    weights: str | None  # their digest

    @property
    def name(self) -> str:
        return f"{self.model}-{self.suffix}" if self.suffix else self.model


def rows_of(manifest: Manifest, suites: list[str]) -> dict[str, Row]:
    """By checkpoint. A glob's stopped matches have none, but one stands for a glob of only such."""
    entries, settings = manifest["checkpoints"], manifest["campaign"]["checkpoints"]
    globs = {name: entry["glob"] for name, entry in entries.items() if entry.get("glob")}
    models = {name: settings[name].get("model") or globs.get(name, name) for name in entries}
    may_win = Candidates.of(manifest).may_win
    scored = {(globs[name], models[name]) for name in globs if may_win(name)}
    last = {(globs[name], models[name]): name for name in globs}
    standing_in = {name for glob, name in last.items() if glob not in scored}
    shown = [name for name in entries if name not in globs or may_win(name) or name in standing_in]
    cells = Counter((models[n], s) for n in shown for s in settings[n].get("suites") or suites)
    crowded = {model for (model, _), count in cells.items() if count > 1}
    rows = {}
    for name in shown:
        model, declared = models[name], bool(settings[name].get("model"))
        suffixed = model in crowded if declared else name not in standing_in
        suffix = name.removeprefix(f"{globs.get(name)}-") if suffixed and name != model else None
        rows[name] = Row(model, declared, suffix, entries[name].get("weights_digest"))
    return rows


def name_rows(figures: Sequence[Figure]) -> None:
    """Give each the `model` under which its `row` is printed. No two come to share a cell."""
    models = defaultdict(set)
    for each in figures:
        models[each["row"].name].add(each["row"].model)
    for each in figures:
        row = each["row"]
        taken = row.declared and row.suffix and len(models[row.name]) > 1
        each["model"] = f"{row.model} ({row.suffix})" if taken else row.name
    for key in "campaign", "checkpoint":
        cells = defaultdict(set)
        for each in figures:
            cells[each["model"], each[BENCHMARK], each["suite"]].add(each[key])
        twice = {model for (model, *_), sources in cells.items() if len(sources) > 1}
        for each in figures:
            each["model"] += f" ({each[key]})" * (each["model"] in twice)
    _note_other_weights(figures)


def _note_other_weights(figures: Sequence[Figure]) -> None:
    """Campaigns may both call a checkpoint `ours`, and mean different models."""
    first: dict[str, str] = {}
    weights = defaultdict(set)
    for each in figures:
        row, campaign = each["row"], first.setdefault(each["model"], each["campaign"])
        if each["campaign"] == campaign:
            weights[each["model"]].add(row.weights)
        elif not row.declared and row.weights not in weights[each["model"]]:
            note = f"other weights than those of that name in {campaign}"
            each[NOTES] = SEPARATOR.join(filter(None, [each[NOTES], note]))

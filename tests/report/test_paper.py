"""Which rows and columns the paper's table has."""

import io

import pyarrow as pa
import pytest
from rich.console import Console

from sweepgate.base.tables import NOTES, SUMMARY
from sweepgate.report.paper import PaperTable, Scored
from sweepgate.report.terminal import show_grid


def scored(source, rates, options=None, groups=None):
    """`rates` has each suite's rate and episodes."""
    about = {"checkpoint": "a", "variant": "nominal", "metric": "success_rate"}
    rows = [
        about | {"suite": suite, "value": rate, "low": rate - 0.1, "high": rate + 0.1, "n": n}
        for suite, (rate, n) in rates.items()
    ]
    settings = {"name": "some", "options": options or {}}
    manifest = {
        "campaign": {"campaign": source, "benchmark": settings, "checkpoints": {"a": {}}},
        "benchmark": {"label": "some", "suites": list(rates), "groups": groups or {}},
        "checkpoints": {"a": {"blocked": False}},
    }
    summary = pa.Table.from_pylist(rows, SUMMARY.append(pa.field(NOTES, pa.string())))
    return Scored(manifest, summary, source)


def test_kinds_of_perturbation_pool_their_suites_by_episodes():
    rates = {"x_light": (0.2, 30), "y_light": (0.6, 10), "x_noise": (0.8, 40)}
    table = PaperTable([scored("c", rates, groups={suite: suite[2:] for suite in rates})])
    assert table.grid.header[1:] == [
        "light, 2 suites (%)",
        "noise, x_noise (%)",
        "total, 3 suites (%)",
    ]
    assert [each["value"] for each in table.figures] == pytest.approx([0.3, 0.8, 0.55])
    assert all(f",{suite}," in table.files()["paper.csv"] for suite in [*rates, "total"])


@pytest.mark.parametrize(("other", "columns"), [("simpler", 3), ("calvin", 2)])
def test_campaigns_share_an_average_only_on_one_benchmark(other, columns):
    first = scored("one", {"x": (0.2, 10)}, {"benchmark": "simpler"})
    second = scored("two", {"y": (0.6, 10)}, {"benchmark": other})
    assert len(PaperTable([first, second]).columns) == columns


def of_checkpoints(source, checkpoints):
    """Each has its suite, its rate, and any of `model`, `glob` and `weights_digest`."""
    part, rows = scored(source, dict.fromkeys("xy", (0.5, 10))), []
    settings, entries = part.manifest["campaign"]["checkpoints"], part.manifest["checkpoints"]
    del settings["a"], entries["a"]
    for name, (suite, rate, keys) in checkpoints.items():
        settings[name], entries[name] = {"suites": [suite], **keys}, {"blocked": False, **keys}
        rows += [part.summary.to_pylist()[0] | {"checkpoint": name, "suite": suite, "value": rate}]
    return Scored(part.manifest, pa.Table.from_pylist(rows, part.summary.schema), source)


def rates(*parts):
    return {(f["model"], f["suite"]): f["value"] for f in PaperTable(parts).figures}


RUN = {f"r-{n}": ("x", n / 10, {"model": "m", "glob": "r"}) for n in (1, 2)}


@pytest.mark.parametrize("suite", "xy")
def test_a_suffix_does_not_put_a_match_in_another_models_row(suite):
    part = of_checkpoints("c", RUN | {"m-1": (suite, 0.7, {})})
    assert rates(part) == {("m (1)", "x"): 0.1, ("m-2", "x"): 0.2, ("m-1", suite): 0.7}


def test_no_score_takes_anothers_cell():
    part = of_checkpoints("c", RUN | {"m-1": ("x", 0.7, {"glob": "m"})})
    assert rates(part) == {("m-1 (r-1)", "x"): 0.1, ("m-2", "x"): 0.2, ("m-1 (m-1)", "x"): 0.7}


@pytest.mark.parametrize(
    ("keys", "noted"),
    [({"weights_digest": "1"}, False), ({"weights_digest": "2"}, True), ({"model": "a"}, False)],
)
def test_other_weights_under_one_name_are_noted(keys, noted):
    first = of_checkpoints("one", {"a": ("x", 0.2, {"weights_digest": "1"})})
    *_, average = PaperTable([first, of_checkpoints("two", {"a": ("y", 0.6, keys)})]).figures
    assert average["value"] == pytest.approx(0.4)
    assert ("other weights than those of that name in one" in (average[NOTES] or "")) == noted


def test_a_wide_table_is_whole_in_a_narrow_terminal():
    grid = PaperTable([scored("c", {f"suite_{n}": (n / 50, 10) for n in range(10, 30)})]).grid
    show_grid(out := Console(width=80, record=True, file=io.StringIO()), grid)
    printed = out.export_text()
    assert all(text in printed for text in (*grid.header, *grid.rows[0]))

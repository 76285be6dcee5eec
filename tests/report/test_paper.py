"""Which columns the paper's table has."""

import pyarrow as pa
import pytest

from sweepgate.base.tables import NOTES, SUMMARY
from sweepgate.report.paper import PaperTable, Scored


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

import csv
import io

import pyarrow as pa
from markdown_it import MarkdownIt

from sweepgate.analysis.summary import summarize
from sweepgate.analysis.trials import draw_sheet
from sweepgate.report.notes import with_notes
from sweepgate.report.summary_tables import summary_tables

NAME = "=a|b_c & <script>50%\\"


def paper_tables(summary):
    names = summary["checkpoint"].to_pylist()
    return summary_tables(with_notes(summary, {name: {} for name in names}))


def test_rates_are_percentages_with_intervals(rollouts):
    summary = summarize(rollouts({"a": [2] * 7 + [0] * 3, "b": [0]}, 2, errors={"b": True}))
    files = paper_tables(summary)
    header, _, a, b = files["overall.md"].splitlines()
    rows = [dict(zip(header.split(" | "), row.split(" | "), strict=True)) for row in (a, b)]
    assert rows[0]["chain 1 (%)"] == "70.0 [39.7, 89.2], n=10"
    assert rows[0]["average length"].startswith("1.40 [")
    assert (rows[1]["average length"], rows[1]["errors |"]) == ("n/a", "1 of 1 |")
    written = [*csv.DictReader(io.StringIO(files["overall.csv"]))]
    written += csv.DictReader(io.StringIO(files["tasks.csv"]))
    assert len(written) == len(summary)
    assert float(written[0]["low"]) == summary["low"][0].as_py()


def test_names_stay_text(rollouts):
    table = rollouts({NAME: [1, 0]})
    files = paper_tables(summarize(table))
    for name in "overall", "tasks":
        page = MarkdownIt().enable("table").render(files[f"{name}.md"])
        assert ">=a|b_c &amp; &lt;script&gt;50%\\</t" in page
        latex = r"=a\textbar{}b\_c \& \textless{}script\textgreater{}50\%\textbackslash{}"
        assert latex in files[f"{name}.tex"]
    for text in files["overall.csv"], files["tasks.csv"], draw_sheet(table, 1, {NAME: "m"}):
        assert next(csv.DictReader(io.StringIO(text)))["checkpoint"] == f"'{NAME}"


def test_suites_get_a_column_only_when_there_are_several(rollouts):
    tables = [rollouts({"a": [1, 0]}, suite=suite) for suite in ("Lift", "Door")]
    assert "Lift" not in paper_tables(summarize(tables[0]))["overall.md"]
    assert "| Door | a |" in paper_tables(summarize(pa.concat_tables(tables)))["overall.md"]

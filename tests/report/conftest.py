"""A browser, and results folders made from invented rollouts by the product's own analysis."""

import shutil

import pyarrow.compute as pc
import pytest
from campaigns import lift, new_run
from invented import as_table, invent

from sweepgate.analysis.best import choose_best
from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.comparisons import compare
from sweepgate.analysis.scores import repeated_seeds
from sweepgate.analysis.summary import summarize
from sweepgate.base.manifest import save_manifest
from sweepgate.base.tables import write_table
from sweepgate.benchmarks import load_benchmark
from sweepgate.gates.verdicts import write_gates_table
from sweepgate.report.page import write_page
from sweepgate.report.provenance import describe_campaign
from sweepgate.report.sweep_state import SweepState

PATIENCE = 300_000  # milliseconds: a busy machine is no fault of the page
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if it logs an error, or asks for anything but itself."""
    page, faults, visited = browser.new_page(), [], []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def visit(path):
        visited.append(path.as_uri())
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield visit
    page.close()
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == visited


def draw(folder, frame=None, findings=(), further=None, **campaign):
    """The path of the page for these rollouts and findings. `further` makes more tables."""
    names = [] if frame is None else list(frame["checkpoint"].unique())
    settings = campaign.pop("checkpoints", {})
    checkpoints = {n: {"policy": "scripted", **settings.get(n, {})} for n in [*names, *settings]}
    run = new_run(folder, lift(checkpoints=checkpoints, **campaign))
    benchmark = load_benchmark(run.campaign.benchmark)
    compared = [n for n in names if not any(f.blocks and f.checkpoint == n for f in findings)]
    sweep_state = SweepState(
        list(findings), dict.fromkeys(checkpoints, 20), scored=names, compared=compared
    )
    write_gates_table(run, findings)
    tables = {}
    if frame is not None:
        tables["rollouts"] = rollouts = as_table(frame)
        tables["summary"] = summary = summarize(rollouts, stages="stages" in frame)
        tables |= further(rollouts, summary) if further else {}
        tables["comparisons"] = compare(rollouts)
        ranked = rollouts.filter(pc.field("checkpoint").isin(compared))
        tables["best"] = choose_best(ranked, Candidates(), {})
    manifest = describe_campaign(run, benchmark, sweep_state, {}, tables)
    manifest |= {"problems": [], "videos": []}
    if frame is not None:
        manifest["repeated_seeds"] = repeated_seeds(rollouts).to_pylist()
        errors = frame.loc[frame["outcome"] == "error", "checkpoint"].value_counts()
        for name, count in errors.items():
            manifest["checkpoints"][name] |= {"errors": count, "error_causes": {"boom": count}}
    for name, table in tables.items():
        write_table(run.results / f"{name}.parquet", table)
    write_page(run.results / "report.html", manifest)
    save_manifest(run.results, manifest)
    return run.results / "report.html"


@pytest.fixture(name="invent")
def invent_fixture():
    return invent


@pytest.fixture(name="draw")
def draw_fixture(tmp_path):
    return lambda *arguments, **options: draw(tmp_path, *arguments, **options)

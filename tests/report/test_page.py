"""The report, opened in Chromium. `visit` fails a test on a console error or a network request."""

import base64
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from campaigns import lift, rows, run_campaign
from support import ROOT

from sweepgate.analysis.calibration import calibrate
from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.trials import Models
from sweepgate.base.manifest import damaged_files, read_manifest
from sweepgate.gates.finding import Finding
from sweepgate.report.aggregate import aggregate
from sweepgate.report.page import videos, write_joined_page, write_page
from sweepgate.report.paper import PaperTable, Scored

pytestmark = pytest.mark.slow

HOSTILE = '<script>alert(1)</script><img src=x onerror=alert(2)> "$\\frac$" & 中'
PLAY = """async video => {
    await video.play();
    while (!video.currentTime) await new Promise(done => video.ontimeupdate = done);
    return video.videoWidth;
}"""


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Lift's teacher with too few steps, so that it fails; the campaign names no teacher."""
    campaign = lift(
        benchmark={"sequences": 1, "max_steps": 3, "cameras": ["agentview"]},
        seeds=[0, 1],
        checkpoints={"hasty": {"policy": "scripted", "waive": {"smoke": "it is meant to fail"}}},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweepgate.gates.smoke.publish", lambda *arguments: None)
        return run_campaign(tmp_path_factory.mktemp("real"), campaign)


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(section => section.id)")


def plot_words(image):
    svg = base64.b64decode(image.get_attribute("src").partition(",")[2])
    return "".join(ElementTree.fromstring(svg).itertext())


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_real_campaigns_page_stands_alone_and_plays_a_failure(real, visit, tmp_path):
    manifest = read_manifest(real.results)
    assert manifest["ok"] and "report.html" in manifest["files"]
    mailed = tmp_path / "mailed.html"
    mailed.write_bytes((real.results / "report.html").read_bytes())
    page = visit(mailed)
    assert sections(page) == ["verdict", "ranking", "tasks", "videos", "cost", "provenance"]
    verdict = page.inner_text("#verdict")
    assert verdict.startswith("Gates were skipped for lack of a teacher: export_horizon, teacher_")
    assert "smoke is waived for hasty: it is meant to fail" in verdict
    assert "seed 1 gave the same episodes as seed 0" in verdict
    assert "0% to 79.3%" in page.inner_text("#ranking")  # Wilson's, for 0 of 1
    assert page.locator("video").first.evaluate(PLAY) > 0
    assert fits(page, 360)


def test_a_failure_stands_beside_the_teacher_and_each_has_a_still(real, visit):
    page = visit(real.results / "report.html")
    captions = page.locator("#videos figcaption").all_inner_texts()
    assert "failure" in captions[0] and "The teacher" in captions[1]
    posters = page.locator("#videos video").evaluate_all("all => all.map(each => each.poster)")
    assert posters and all(poster.startswith("data:image/jpeg;base64,/9j/") for poster in posters)


def test_an_instruction_stays_text_and_a_video_past_the_limit_is_linked(real, visit, monkeypatch):
    manifest = read_manifest(real.results)
    video = manifest["videos"][0] | {"instruction": HOSTILE, "teacher": None}
    monkeypatch.setattr(videos, "EMBEDDED_BYTES", (real.results / video["path"]).stat().st_size)
    write_page(
        real.results / "other.html", manifest | {"videos": [video, video | {"seed": 9}, video]}
    )
    page = visit(real.results / "other.html")
    assert page.inner_text("#videos").count(HOSTILE) == 2
    assert page.locator("script").count() == 0 and page.locator("video").count() == 1
    assert page.get_attribute("#videos a", "href") == video["path"]


def test_what_the_policy_saw_stands_beside_its_training_data(visit, tmp_path):
    data = {"path": str(ROOT / "tests/exports/samples/robomimic.hdf5")}
    weights = "package://sweepgate/demo/weights/step-6000.npz"
    campaign = lift(
        benchmark={"sequences": 1, "max_steps": 40, "cameras": ["agentview"]},
        teacher={"source": "scripted", "episodes": 1, "export": data},
        checkpoints={"a": {"policy": "sweepgate.demo.policy:load", "weights": weights}},
        gates={"budget": 1},
    )
    page = visit(run_campaign(tmp_path, campaign).results / "report.html")
    captions = page.locator("#inputs figcaption").all_inner_texts()
    assert captions == ["served as: agentview_image", "in the training data: obs/agentview_image"]
    assert fits(page, 360)


def test_a_page_that_cannot_be_drawn_costs_no_table(real, monkeypatch, tmp_path):
    run = real.model_copy(update={"results": shutil.copytree(real.results, tmp_path / "copy")})
    monkeypatch.setattr("sweepgate.report.page.tasks.heat_map", lambda sources: 1 / 0)
    aggregate(run)
    manifest = read_manifest(run.results)
    assert not manifest["ok"] and "ZeroDivisionError" in manifest["problems"][0]
    assert "summary.parquet" in manifest["files"] and not any(damaged_files(run.results, manifest))
    assert not (run.results / "report.html").exists()


def test_a_blocked_campaign_shows_the_finding_its_plot_and_its_fix(visit, tmp_path):
    teacher = {"source": "scripted", "export": {"horizon": 8}, "episodes": 1}
    campaign = lift(teacher=teacher, checkpoints={"a": {"policy": "scripted"}})
    run = run_campaign(tmp_path, campaign)
    page = visit(run.results / "report.html")
    assert sections(page) == ["verdict", "cost", "provenance"]
    verdict = page.inner_text("#verdict")  # what is folded away is not in this
    assert verdict.startswith("Blocked by export_horizon")
    assert "export whole episodes" in verdict
    for finding in rows(run.results, "gates"):
        assert (finding["seen"][:30] in verdict) == (finding["verdict"] in ("fail", "warn"))
    assert "The training data stops before the task is done." in verdict and "Next: " in verdict
    assert "effect onset" in page.inner_text(".finding .legend")
    assert fits(page, 360)


def test_users_words_stay_text_everywhere(draw, invent, visit):
    bars = {"kind": "bars", "x": HOSTILE, "y": "$\\frac$", "categories": ["$\\frac$ <b>\x01"]}
    bars["series"] = {HOSTILE: [None], "other": [1]}
    lines = {"kind": "lines", "log": True, "x": "$x^$", "y": "y"}
    fix = "write under `contract:`\n  images:\n    <b>: {orientation: rot180}"
    findings = [
        Finding("fail", HOSTILE, None, HOSTILE, {"plot": bars}, gate="anchor", waiver=HOSTILE),
        Finding("warn", fix, evidence={"plot": lines | {"series": {"a": [0, 1e-9, np.inf, 1]}}}),
    ]
    page = visit(draw(invent({"a": 0.5}, [HOSTILE, "b"], suite=HOSTILE), findings))
    assert page.locator("script, img:not(.plot img)").count() == 0
    assert f"anchor is waived: {HOSTILE}" in page.inner_text("#verdict")
    assert HOSTILE in page.inner_text("#tasks")
    assert page.inner_text(".finding pre") == fix.partition("\n")[2]
    first, second = map(plot_words, page.locator(".plot img").all())
    assert "$\\frac$ <b>" in first and "$x^$" in second and "mathdefault" not in second


def test_fifty_checkpoints_and_ninety_tasks_stay_readable(draw, invent, visit):
    rates = {f"step-{n + 1}k": rate for n, rate in enumerate(np.linspace(0.3, 0.95, 50))}
    tasks = [f"put_the_black_bowl_in_the_top_drawer_of_the_cabinet_{n}" for n in range(90)]
    plot = {"kind": "bars", "x": "task", "y": "rate", "categories": tasks}
    plot["series"] = {"here": [0.5] * 89 + [0], "anchor": [0.5] * 90}
    findings = [
        Finding("warn", f"{name} is off", evidence={"plot": plot}, gate="anchor", checkpoint=name)
        for name in rates
    ]
    page = visit(draw(invent(rates, tasks, sequences=90), findings))
    assert page.locator(".heat tbody td").count() == 50 * 90
    best = page.locator(".ranking td:nth-child(2)").first.inner_text().strip()
    assert page.locator(".heat thead th").first.inner_text() == best
    assert page.locator(".finding:visible").count() == 3
    assert page.locator(".ranking .interval").count() == 50
    assert "_89" in plot_words(page.locator(".plot img").first)
    assert "40 more plots not drawn" in page.inner_text("#verdict")
    assert page.locator("#training img").count() == 1
    assert fits(page, 1200) and page.evaluate("document.documentElement.scrollHeight") < 5500
    assert fits(page, 360)


@pytest.mark.thorough
def test_200_checkpoints_on_each_of_two_benchmarks_fit_a_phone(draw, invent, visit, tmp_path):
    rates = {f"step-{n + 1}k": rate for n, rate in enumerate(np.linspace(0.3, 0.95, 200))}
    own = draw(invent(rates, ["a", "b", "c"], sequences=30)).parent
    manifest = json.loads((own / "manifest.json").read_text())
    for label in "one", "two":
        shutil.copytree(own, tmp_path / "top/benchmarks" / label)
    parts = {
        label: manifest | {"benchmark": manifest["benchmark"] | {"label": label}}
        for label in ("one", "two")
    }
    table = PaperTable([Scored.read(own, each) for each in parts.values()])
    joined = manifest | {"benchmarks": dict.fromkeys(parts, True)}
    write_joined_page(path := tmp_path / "top/report.html", joined, parts, table)
    page = visit(path)
    assert page.locator(".ranking").count() >= 2 and path.stat().st_size < 5e6
    assert fits(page, 1280) and fits(page, 360)


def test_errors_stand_apart_and_a_small_gap_is_noise(draw, invent, visit):
    frame = invent({"b": 0, "a": 0, "broken": 0}, sequences=20)
    sequence = frame["sequence"]
    frame.loc[sequence < frame["checkpoint"].map({"a": 12, "b": 10}), "outcome"] = "success"
    frame.loc[(frame["checkpoint"] == "a") & (sequence >= 16), "outcome"] = "error"
    frame.loc[frame["checkpoint"] == "broken", "outcome"] = "error"
    page = visit(draw(frame))
    verdict = page.inner_text("#verdict")
    assert verdict.startswith("Incomplete: 24 episodes ended in an error")
    assert "scores 60% if they all failed, and 80% if they all succeeded" in verdict
    assert "a, with 75% success" in verdict and "a cannot be told apart from b" in verdict
    assert "a − b\t+12.5" in page.inner_text(".pairs")
    assert "episodes each" in page.inner_text(".pairs")


def test_a_blocked_checkpoint_is_never_called_the_best(draw, invent, visit):
    finding = Finding("fail", "far above its anchor", gate="anchor", checkpoint="odd")
    page = visit(draw(invent({"odd": 1, "sound": 0.5}), [finding]))
    assert page.inner_text(".banner h2") == "1 of 2 checkpoints blocked by anchor"
    assert page.locator(".answers dd").first.inner_text().startswith("sound, with")


def test_chains_diagnostics_and_calibration_get_their_sections(draw, invent, visit, tmp_path):
    levels = {"nominal": 0.7, "camera-1": 0.6, "camera-2": 0.3, "camera-3": 0.1}
    frame = pd.concat(
        invent({"early": rate / 2, "late": rate}, ["push", "open"], 60, 5, variant=variant)
        for variant, rate in levels.items()
    )
    won = frame["outcome"] == "success"
    frame = frame.assign(
        stages=[["reach", "grasp"]] * len(frame),
        reached=[[True, each] for each in won],
        due=[[True, True]] * len(frame),
        stopped_at=np.where(won, None, "grasp"),
    )
    sheet = tmp_path / "trials.csv"
    sheet.write_text(
        "checkpoint,sequence,success\n" + "".join(f"late,{n},{n % 2}\n" for n in range(20))
    )

    def further(rollouts, summary):
        labels = dict.fromkeys(rollouts["checkpoint"].to_pylist(), "m")
        calibration, _ = calibrate(rollouts, sheet, Models(labels, labels))
        return {"diagnoses": diagnose(rollouts, summary), "calibration": calibration}

    steps = {"early": {"step": 10}, "late": {"step": 5000}}
    path = draw(frame, further=further, checkpoints=steps)
    page = visit(path)
    assert {"training", "chains", "stages", "diagnoses", "calibration"} <= set(sections(page))
    assert "camera level" in plot_words(page.locator("#diagnoses img"))
    assert "stop here" in page.inner_text("#stages")
    for diagnosis in (diagnoses := rows(path.parent, "diagnoses")):
        assert diagnosis["message"] in page.text_content("#diagnoses")
    answers = page.inner_text(".answers")
    own = [diagnosis for diagnosis in diagnoses if diagnosis["checkpoint"] == "late"]
    assert max(own, key=lambda diagnosis: diagnosis["value"])["message"] in answers
    assert "from 20 real trials and the simulator" in answers
    assert fits(page, 360)

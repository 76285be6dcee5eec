"""`check`, the first step of a run, what a run says meanwhile, and starting one from Python."""

import re
import subprocess
import time
from functools import partial
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest
from campaigns import BIN, new_run, snakemake, snakemake_command
from PIL import Image
from ruamel.yaml import YAML
from toy_campaigns import TOY, evaluate, toy, write, write_policy

import sweepgate
from sweepgate.cli import main
from sweepgate.report import news, terminal
from sweepgate.run.activity import Activity
from sweepgate.workflow import progress_printer

pytestmark = pytest.mark.usefixtures("project")

RAISES = """
def load(weights):
    print("loaded", file=open("loads", "a"))
    policy = Rated(1)
    if weights.read_text().startswith("raises"):
        policy.act = lambda seen: seen["wrist"]
    return policy
"""


def series(*texts, **others):
    write({f"run/{n}.txt": text for n, text in enumerate(texts, 1)})
    write_policy(RAISES)
    return toy({"a": {"weights": "run/*.txt"}}, **others)


def check(campaign, capsys):
    YAML().dump(campaign, Path("campaign.yaml"))
    return main(["check"]), capsys.readouterr().out


def test_check_loads_a_series_once_and_shows_what_goes_in_and_out(capsys):
    status, said = check(series("1", "2", benchmark={"name": f"{TOY}:Filmed"}), capsys)
    assert status == 0 and Path("loads").read_text() == "loaded\n" and "a-2 loaded in" in said
    assert "top_image    uint8 (32, 32, 3), from 40 to" in said and "float64 (4,), from -1" in said
    assert Image.open("results/test/check/a-2.png").size[0] >= 256
    assert [path.name for path in Path("results/test").iterdir()] == ["check"]


def test_check_tells_a_first_call_exception_once_beside_what_was_served(capsys):
    status, said = check(series("raises 1", "raises 2"), capsys)
    assert status == 1 and said.count("KeyError: 'wrist'") == 1 and "goal " in said
    assert "a-1 fails smoke as a-2 does" in said


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"policy": "policy.py:laod"}, "did you mean 'load'"),
        ({"contract": {"images": {"x": {"camera": "side"}}}}, "the contract is refused"),
    ],
)
def test_check_names_a_misspelt_loader_and_a_refused_contract(capsys, entry, words):
    write_policy()
    status, said = check(toy({"a": entry}), capsys)
    assert status == 1 and words in said


@pytest.mark.slow
def test_a_run_ends_before_any_gate_if_no_checkpoint_can_take_a_step(project):
    done = snakemake(project, series("raises 1", "raises 2"))
    assert done.returncode == 1 and done.stdout.count("KeyError: 'wrist'") == 1
    assert not Path("results/test/verdicts").exists()


@pytest.mark.slow
def test_a_checkpoint_that_cannot_take_a_step_is_told_first_and_once_and_stops_no_other(project):
    said = snakemake(project, series("1", "raises"), "--cores", 2, "--logger", "sweepgate").stdout
    assert said.count("KeyError: 'wrist'") == 1
    assert said.index("KeyError") < said.index("Checking a-1") < said.index("a-1 has a success")
    assert said.rstrip().endswith("The gate smoke blocks a-2; the cause is above.")


@pytest.mark.slow
def test_status_and_the_log_name_the_gate_that_is_running(project):
    write_policy("""
import pathlib, time

class load(Rated):
    resets = 0
    def __init__(self, weights): self.rate = 1
    def reset(self, seed):
        self.resets += 1
        while self.resets > 2 and not pathlib.Path("go").exists():
            pathlib.Path("waits").touch()
            time.sleep(0.1)
""")
    with subprocess.Popen(snakemake_command(project, toy(), "--cores", 1)) as run:
        while not Path("waits").exists():
            assert run.poll() is None
            time.sleep(0.1)
        said = subprocess.run([BIN / "sweepgate", "status"], capture_output=True, text=True).stdout
        log = next(Path("results/test/logs").glob("*/gates-a.log")).read_text()
        Path("go").touch()
    assert "a: the gate contract has run for" in said and "(3 of 15 gates)" in said
    assert "contract begins" in log and "reach: success after" in log


def test_a_long_gate_is_reported_with_its_progress_and_the_time_left(monkeypatch, capsys):
    write_policy("load = Rated")
    run, now = new_run(Path(), toy()), time.time()
    fields = {"number": 3, "gates": 15, "began": now - 40, "gate_began": now - 30, "rollouts": 5}
    Activity(job="gates-a", checkpoint="a", gate="contract", **fields).save(run)
    Activity(job="gates-b", checkpoint="b", gate=None, **fields | {"began": now - 100}).save(run)
    monkeypatch.setattr(news, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(progress_printer, "POLL_SECONDS", 0.01)
    (clock := progress_printer.ProgressPrinter(run, news.RunOutput(terminal.console()))).start()
    while not (said := capsys.readouterr().out):
        time.sleep(0.01)
    clock.stop()
    assert re.match(
        r"a: the gate contract has run for 3\d s \(3 of 15 gates\); rollouts so far: 5; "
        r"about (5\d|60) s left",
        said,
    )


@pytest.mark.parametrize(
    ("rates", "answer"),
    [
        (
            (0.1, 1),
            "a-2 is best, with a success rate of 100% (95% interval 84% to 100%, n = 20); its",
        ),
        (
            (0.9, 1),
            "a-2 has the top score, with a success rate of 99% (95% interval 80% to 100%, n = 20), "
            "corrected for being picked from 2 (it scored 100%), but a-1 may",
        ),
    ],
)
@pytest.mark.slow
def test_the_closing_lines_begin_with_the_answer(rates, answer):
    write({f"run/{n}.txt": rate for n, rate in enumerate(rates, 1)})
    write_policy()
    said = evaluate(toy({"a": {"weights": "run/*.txt"}}, benchmark={"sequences": 20})).said
    assert said.index(f"reach: {answer}") < said.index("95% interval  ")


@pytest.mark.slow
def test_old_checkpoints_verdicts_and_warnings_are_not_printed_again():
    write({"run/1.txt": 0})
    write_policy()
    campaign = toy({"a": {"weights": "run/*.txt"}})
    assert "Warning from" in evaluate(campaign).said
    write({"run/2.txt": 1})
    said = evaluate(campaign).said
    assert "Gates of a-2: " in said and "Gates of a-1: " not in said
    assert "Warnings from earlier runs: " in said


@pytest.mark.thorough
def test_a_rerun_that_adds_one_checkpoint_to_200_prints_at_most_25_lines(project):
    write({f"run/{step}.txt": 0.3 + step / 400 for step in range(1, 201)})
    write_policy()
    YAML().dump(toy({"a": {"weights": "run/*.txt"}}), project / "campaign.yaml")
    run = partial(subprocess.run, [BIN / "sweepgate", "run"], stdout=PIPE, stderr=STDOUT, text=True)
    assert run().returncode == 0
    write({"run/201.txt": 0.95})
    print(said := run().stdout)
    assert "a-201" in said and len(said.splitlines()) <= 25


@pytest.mark.slow
def test_a_program_starts_a_campaign_and_gets_its_results():
    campaign = series("1")
    started = sweepgate.start(campaign)
    with pytest.raises(TimeoutError):
        started.result(timeout=0)
    assert list(started.result().rollouts["outcome"]) == ["success"] * 10 and started.done()
    campaign["checkpoints"]["b"] = {"policy": "policy.py:load", "weights": Path("b.txt")}
    write({"b.txt": "raises"})
    with pytest.raises(sweepgate.CampaignFailed, match="KeyError: 'wrist'") as failed:
        sweepgate.evaluate(campaign)
    assert set(failed.value.results.rollouts["checkpoint"]) == {"a-1"}


def test_a_wrong_key_is_raised_in_the_program_at_once():
    with pytest.raises(sweepgate.SweepgateError, match="did you mean 'seeds'"):
        sweepgate.start(toy(seed=[1]))

"""LIBERO's five suites with their real assets, and its forks, against upstream's own loop."""

import json
import os
import runpy
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from campaigns import new_run

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.libero.tasks import STEP_LIMITS
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.conformance import Conformance
from sweepgate.contracts.native import View
from sweepgate.gates.running import run_gates
from sweepgate.remote.benchmark import open_benchmark

SCRIPT = Path(__file__).with_name("stock.py")
STOCK = runpy.run_path(str(SCRIPT))
ASSETS, PYTHON = os.environ.get("LIBERO_FULL_ASSETS"), os.environ.get("LIBERO_FORKS_PYTHON")
PRO, PLUS = os.environ.get("LIBERO_PRO_ROOT"), os.environ.get("LIBERO_PLUS_ROOT")
needs_pro = pytest.mark.skipif(not (PYTHON and PRO), reason="set LIBERO_FORKS_PYTHON and the root")
needs_plus = pytest.mark.skipif(
    not (PYTHON and PLUS), reason="set LIBERO_FORKS_PYTHON and the root"
)
pytestmark = pytest.mark.slow


def fork(name, *kinds, base="libero_spatial", **rest):
    return {"name": name, "python": PYTHON, "suites": [f"{base}_{k}" for k in kinds], **rest}


def load(settings):
    return open_benchmark(BenchmarkSettings(**settings))


def stock(folder, python, checkout, episodes):
    words = [python, SCRIPT, folder / "out", checkout, ASSETS or "", *episodes]
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads((folder / "out").read_text())


def ours(benchmark, sequences):
    view, played = View(dict.fromkeys(["agentview", "robot0_eye_in_hand"], STOCK["SIZE"])), []
    with closing(benchmark.simulator(view)) as simulator:
        for sequence in sequences:
            simulator.reset(sequence)
            seen = [STOCK["digests"](simulator.observe())]
            for action in STOCK["ACTIONS"]:
                simulator.step(action)
                seen.append(STOCK["digests"](simulator.observe()))
            played.append([sequence.subtasks[0].instruction, seen])
    return played


def verdicts(folder, settings):
    run = new_run(folder, {"campaign": "forks", "benchmark": settings})
    return {f.evidence["suite"]: f.verdict for f in run_gates(run, ["perturbations.drawing"])}


@pytest.mark.skipif(not ASSETS, reason="set LIBERO_FULL_ASSETS to all of LIBERO's assets")
@pytest.mark.parametrize("suite", STEP_LIMITS)
def test_two_tasks_of_each_suite_have_the_stock_loops_bits(libero, tmp_path, suite):
    benchmark = libero(ASSETS, suites=[suite])
    chosen = [(benchmark.tasks[3], 0), (benchmark.tasks[-1], 1)]
    theirs = stock(tmp_path, sys.executable, "", [f"{suite}:{t.name}:{k}" for t, k in chosen])
    assert ours(benchmark, [benchmark.sequence(*each) for each in chosen]) == theirs


@needs_pro
def test_libero_pro_has_the_stock_loops_bits(tmp_path):
    kinds = "object", "swap", "task", "lan"
    benchmark = load(
        fork("libero-pro", *kinds, base="libero_goal", options={"instructions": "upstream"})
    )
    chosen = [each for each in benchmark.sequences() if each.index == 2]
    episodes = [f"{each.suite}:{each.subtasks[0].task}:0" for each in chosen]
    assert ours(benchmark, chosen) == stock(tmp_path, PYTHON, PRO, episodes)


@needs_pro
@pytest.mark.parametrize(("instructions", "verdict"), [("intended", "pass"), ("upstream", "fail")])
def test_instructions_from_file_names_hide_two_of_pros_kinds(tmp_path, instructions, verdict):
    settings = fork(
        "libero-pro", "lan", "task", base="libero_goal", options={"instructions": instructions}
    )
    assert list(verdicts(tmp_path, settings).values()) == [verdict] * 2


@needs_pro
def test_swapped_objects_reach_a_policy_without_cameras(tmp_path):
    settings = fork("libero-pro", "swap", sequences=1, cameras=[])
    assert verdicts(tmp_path, settings) == {"libero_spatial_swap": "pass"}
    assert load(settings).departures() == []


@needs_pro
def test_a_file_without_starts_is_named():
    folder = Path(PRO, "libero/libero/init_files/libero_spatial_task")
    if min(path.stat().st_size for path in folder.iterdir()) > 1000:
        pytest.skip("this checkout's are whole")
    with pytest.raises(SweepgateError, match=r"cookie_box.* holds 0 of its 50 starts"):
        load(fork("libero-pro", "task"))


@needs_plus
def test_libero_plus_has_the_stock_loops_bits(tmp_path):
    kinds = "camera", "robot", "language", "noise"
    benchmark = load(fork("libero-plus", *kinds, options={"instructions": "upstream"}))
    listed = benchmark.sequences()
    chosen = [each for each in listed if each.index == 2 and "noise" not in each.suite]
    # Gaussian blur, which draws no random numbers.
    chosen.append(next(each for each in listed if each.condition["task"].endswith("noise_15")))
    episodes = [f"libero_spatial:{each.condition['task'].partition('/')[2]}:0" for each in chosen]
    assert ours(benchmark, chosen) == stock(tmp_path, PYTHON, PLUS, episodes)


@needs_plus
def test_plus_reaches_the_policy_unless_it_has_only_the_wrists_camera(tmp_path):
    settings = fork("libero-plus", "robot", "noise", sequences=1)
    assert set(verdicts(tmp_path, settings).values()) == {"pass"}
    blind = fork("libero-plus", "camera", sequences=1, cameras=["robot0_eye_in_hand"])
    assert verdicts(tmp_path, blind) == {"libero_spatial_camera": "fail"}


@needs_plus
def test_plus_gives_plain_instructions_and_names_what_it_lacks():
    benchmark = load(fork("libero-plus", "camera", base="libero_goal"))
    assert len(benchmark.sequences()) == 408
    assert len({each.subtasks[0].instruction for each in benchmark.sequences()}) == 10
    if not Path(PLUS, "libero/libero/assets/new_objects").exists():
        for kind in "light", "background", "layout":
            with pytest.raises(SweepgateError, match=r"lacks \d+ files.*assets.zip"):
                load(fork("libero-plus", kind))


@needs_pro
class TestPro(Conformance):
    settings, teacher = fork("libero-pro", "swap"), None


@needs_plus
class TestPlus(Conformance):
    settings, teacher = fork("libero-plus", "noise"), None

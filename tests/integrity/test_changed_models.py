"""Whichever way a model changes, the next run scores the new one, and says why it ran."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import h5py
import pytest
import toy_server
from campaigns import lift, new_run
from support import ROOT
from toy_campaigns import RATED, TOY, add_to_path, evaluate, set_rate, toy, write, write_policy

from sweepgate.cli import main
from sweepgate.gates import verdicts

pytestmark = pytest.mark.slow

SITE = "../env/site-packages"
READ = "from pathlib import Path\ndef load(weights, **options): return Rated({})"
# The loader, the checkpoint's keys, and the file that holds the rate, with what stands around it.
ROUTES = {
    "beside the weights": (
        READ.format("(weights.parent / 'norm_stats.json').read_text()"),
        {"weights": "run/model.pt"},
        "run/norm_stats.json",
    ),
    "above the weights": (
        READ.format("(weights.parents[1] / 'stats').read_text()"),
        {"weights": "run/deep/model.pt"},
        "run/stats",
    ),
    "a dot folder": (
        READ.format("(weights / '.hydra/config.yaml').read_text()"),
        {"weights": "run"},
        "run/.hydra/config.yaml",
    ),
    "a part of an index": (
        READ.format("__import__('subprocess').check_output('cat run/part-?', shell=True)"),
        {"weights": "run/index.json"},
        "run/part-1",
    ),
    "an option": (
        READ.format("__import__('os').popen('cat ../sta*').read()"),
        {"options": {"statistics": {"file": "../stats"}}},
        "../stats",
    ),
    "a thread": (
        "from concurrent.futures import ThreadPoolExecutor\n"
        + READ.format("ThreadPoolExecutor().submit(Path('x').read_text).result()"),
        {},
        "x",
    ),
    "read while acting": (
        "class Late(Rated):\n"
        "    def tries(self, seen): return seen['lot'][0] < np.loadtxt('late.txt')\n"
        "def load(weights): return Late(0)",
        {},
        "late.txt",
    ),
    "its package's __init__": (
        "import pkg\ndef load(weights): return Rated(pkg.RATE)",
        {"policy": "pkg.policy:load"},
        "pkg/__init__.py",
    ),
    "sys.path": (
        "import sys\nsys.path.append('../far')\nimport far\n" + READ.format("far.RATE"),
        {},
        "../far/far.py",
    ),
    "importlib": (
        READ.format("__import__('importlib').import_module('ne' + 'ar').RATE"),
        {},
        "near.py",
    ),
    "runpy": (READ.format("__import__('runpy').run_path('conf.py')['RATE']"), {}, "conf.py"),
    "a forked process": (
        "from concurrent.futures import ProcessPoolExecutor\n"
        + READ.format("ProcessPoolExecutor(1).submit(Path('x').read_text).result()"),
        {},
        "x",
    ),
    "opened for writing too": (READ.format("open('x', 'r+').read()"), {}, "x"),
    "read and rewritten": (
        "def tidied(file):\n    text = file.read_text()\n    file.write_text(text + ' ')\n"
        "    return text\n" + READ.format("tidied(Path('x'))"),
        {},
        "x",
    ),
    "after a chdir": (
        "import os\n" + READ.format("os.chdir(weights.parent) or open('stats').read()"),
        {"weights": "run/model.pt"},
        "run/stats",
    ),
    "an installed package": (
        "import model\n" + READ.format("model.RATE"),
        {},
        f"{SITE}/model/__init__.py",
    ),
}
OTHER_INTERPRETER = ["beside the weights", "sys.path", "read while acting", "a forked process"]


def check_rerun(campaign, change, cause):
    assert evaluate(campaign).scores == {"a": 0.3}
    assert evaluate(campaign).jobs == []
    change()
    second = evaluate(campaign)
    assert (second.status, second.scores) == (0, {"a": 1.0})
    assert "To be run again, a: " in second.said and cause in second.said.partition("\n")[0]


@pytest.mark.parametrize(
    ("route", "python"),
    [*((route, None) for route in ROUTES), *((r, sys.executable) for r in OTHER_INTERPRETER)],
)
def test_a_changed_file(monkeypatch, route, python):
    load, keys, file = ROUTES[route]
    write({"run/model.pt": 1, "run/deep/model.pt": 1, "run/index.json": '{"parts": ["part-1"]}'})
    write_policy(load, "pkg/policy.py" if "policy" in keys else "policy.py")
    set_rate(file, 0.3)
    add_to_path(monkeypatch, SITE)
    campaign = toy({"a": {**keys, "python": python}})
    check_rerun(campaign, lambda: set_rate(file, 1.0), f"{file.removeprefix('..')} changed")


@pytest.mark.parametrize(
    ("read", "keys"),
    [
        ("(Path('latest').resolve() / 'stats').read_text()", {}),
        ("weights.resolve().with_name('stats').read_text()", {"weights": "latest/model.pt"}),
    ],
)
def test_a_link_is_pointed_elsewhere(read, keys):
    def point(target):
        Path("latest").unlink(missing_ok=True)
        Path("latest").symlink_to(target)

    write({"one/stats": 0.3, "two/stats": 1, "one/model.pt": 1, "two/model.pt": 1})
    write_policy(READ.format(read))
    point("one")
    check_rerun(toy({"a": keys}), lambda: point("two"), "latest changed")


def test_another_file_becomes_the_newest():
    write({"m/1": 1, "m/2": 0.3})
    newest = "max(Path('m').glob('*'), key=lambda file: file.stat().st_mtime)"
    write_policy(READ.format(f"{newest}.read_text()"))
    check_rerun(toy(), lambda: write({"m/1": 1}), "another file is the newest of m/*")


@pytest.mark.parametrize("new", ["over/model.py", "base/model/__init__.py"])
def test_a_new_module_hides_the_recorded_one(new):
    write({"base/model.py": "RATE = 0.3", "over/other.py": ""})
    write_policy(
        "import sys\nsys.path[:0] = 'over', 'base'\nimport model\n" + READ.format("model.RATE")
    )
    check_rerun(toy(), lambda: set_rate(new, 1), f"{new} is new")


def test_a_database():
    def save(rate):
        with closing(sqlite3.connect("stats.db")) as database:
            database.execute(f"pragma user_version = {rate}")

    save(3)
    query = "sqlite3.connect('stats.db').execute('pragma user_version').fetchone()[0] / 10"
    write_policy("import sqlite3\n" + READ.format(query))
    check_rerun(toy(), lambda: save(10), "stats.db changed")


def test_a_variable_that_a_library_reads_for_the_users_settings(monkeypatch):
    library = "import os\ndef read(file): return os.getenv(open(file).read(), 0.3)"
    write({f"{SITE}/settings.py": library, "model.yaml": "SPEED"})
    add_to_path(monkeypatch, SITE)
    write_policy("import settings\n" + READ.format("settings.read('model.yaml')"))
    check_rerun(toy(), lambda: monkeypatch.setenv("SPEED", "1"), "environment variable SPEED")


def test_a_policy_may_keep_a_log_among_its_weights():
    logging = """
    class Logging(Rated):
        def reset(self, seed):
            with (self.folder / f"eval-{seed}.log").open("a") as log: print(seed, file=log)
    def load(weights):
        Logging.folder = weights
        return Logging((weights / "model.pt").read_text())
    """
    write_policy(logging)
    write({"run/model.pt": 0.3})
    campaign = toy({"a": {"weights": "run"}})
    check_rerun(campaign, lambda: write({"run/model.pt": 1}), "its weights changed")


def test_an_edit_that_keeps_the_size_and_the_time_is_not_hidden_by_pythons_cache(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write_policy("import near\ndef load(weights): return Rated(near.RATE)")

    def edit(rate):
        set_rate("near.py", rate)
        os.utime("near.py", (1e9, 1e9))

    edit(0.3)
    check_rerun(toy(), lambda: edit(1.0), "near.py changed")


def test_a_file_that_compiled_code_reads():
    def save(rate):
        with h5py.File("stats.h5", "w") as file:
            file["rate"] = rate

    save(0.3)
    write_policy("import h5py\ndef load(weights): return Rated(h5py.File('stats.h5')['rate'][()])")
    check_rerun(toy(), lambda: save(1.0), "stats.h5 changed")


@pytest.mark.parametrize(
    ("rate", "cause"),
    [
        ("1 if Path('new/stats.py').exists() else 0.3", "new/stats.py is new"),
        ("1 if list(Path('new').glob('*.py')) else 0.3", "other files match new/*.py"),
        ("optional()", "the module new is new"),
    ],
)
def test_something_that_was_missing_appears(rate, cause):
    optional = (
        "\ndef optional():\n    try: import new\n    except ImportError: return 0.3\n    return 1"
    )
    write_policy(READ.format(rate) + optional)
    check_rerun(toy(), lambda: write({"new/stats.py": ""}), cause)


@pytest.mark.parametrize("python", [None, sys.executable])
@pytest.mark.parametrize("read", ["os.getenv('RATE', 0.3)", "dict(os.environ).get('RATE', 0.3)"])
def test_an_environment_variable(monkeypatch, read, python):
    write_policy("import os\n" + READ.format(read))
    campaign = toy({"a": {"python": python}})
    check_rerun(campaign, lambda: monkeypatch.setenv("RATE", "1"), "environment variable RATE")
    monkeypatch.setenv("UNREAD", "1")
    assert evaluate(campaign).jobs == []


def test_a_package_is_found_elsewhere(monkeypatch):
    write_policy("import model\n" + READ.format("model.RATE"))
    write({"../old/model/__init__.py": "RATE = 0.3", "../new/model/__init__.py": "RATE = 1"})
    add_to_path(monkeypatch, "../old")
    check_rerun(toy(), lambda: add_to_path(monkeypatch, "../new"), "new/model/__init__.py changed")


def test_only_a_package_that_the_policy_uses_counts(monkeypatch):
    def install(name, version, text):
        for old in Path(SITE).glob(f"{name}-*"):
            shutil.rmtree(old)
        metadata = f"Name: {name}\nVersion: {version}"
        write({f"{SITE}/{name}-{version}.dist-info/METADATA": metadata, f"{SITE}/{name}.py": text})

    install("model", "1.0", "import os\nRATE = 0.3\nos.getenv('VERBOSE')")
    install("unrelated", "1.0", "")
    add_to_path(monkeypatch, SITE)
    write_policy("import model\n" + READ.format("model.RATE"))
    evaluate()
    install("unrelated", "2.0", "changed = True")
    monkeypatch.setenv("VERBOSE", "1")  # which a library reads, and not the policy's own code
    check_rerun(toy(), lambda: install("model", "2.0", "RATE = 1"), "model went from 1.0 to 2.0")


@pytest.mark.parametrize("other", ["python", "python2"])
def test_the_interpreter(other):
    def wrap(name, rate):
        write({name: f'#!/bin/sh\nRATE={rate} exec {sys.executable} "$@"'})
        Path(name).chmod(0o755)
        campaign["checkpoints"]["a"]["python"] = f"./{name}"

    write_policy("import os\n" + READ.format("os.environ['RATE']"))
    campaign = toy()
    wrap("python", 0.3)
    check_rerun(campaign, lambda: wrap(other, 1.0), "python")


@pytest.mark.parametrize("changed", ["rate.txt", "src/helper.py"])
def test_what_a_started_server_reads(changed):
    script = "import sys, helper, toy_server\nrate = float(open(sys.argv[2][7:]).read())\n"
    script += "print(rate, file=open(sys.argv[3], 'a'), flush=True)\n"
    script += "toy_server.server(lambda: max(rate, helper.RATE), int(sys.argv[1])).serve_forever()"
    write({"serve.py": script, "rate.txt": 0.3, "src/helper.py": "RATE = 0", "out": ""})
    shutil.copy(ROOT / "tests/toy_server.py", "src")
    serve = [
        "env",
        "PYTHONPATH=src",
        sys.executable,
        "serve.py",
        "{port}",
        "--rate=rate.txt",
        "out",
    ]
    campaign = toy({"a": {"policy": "openpi://", "serve": serve}})
    check_rerun(campaign, lambda: set_rate(changed, 1.0), f"{changed} changed")


def test_a_started_server_that_cannot_be_watched_is_run_again_unless_it_is_named():
    write({"rate.txt": 0.3})
    serve = [sys.executable, "-I", str(ROOT / "tests/toy_server.py"), "{port}", "rate.txt"]
    campaign = toy({"a": {"policy": "openpi://", "serve": serve}})
    evaluate(campaign)
    again = evaluate(campaign)
    assert "shard a" in again.jobs and "cannot be recorded; set options.version" in again.said
    campaign["checkpoints"]["a"]["options"] = {"version": 1}
    check_rerun(campaign, lambda: write({"rate.txt": 1}), "rate.txt changed")


def test_the_model_behind_a_running_server():
    rates = [0.3]
    with toy_server.running(lambda: rates[-1]) as address:
        campaign = toy({"a": {"policy": address}})
        check_rerun(campaign, lambda: rates.append(1), "stored observations otherwise")
        rates.append(0.9)
        assert evaluate(campaign).scores == {"a": 0.9}
    stopped = evaluate(campaign)
    assert (stopped.status, stopped.scores) == (1, {})


def test_a_running_server_that_samples_is_never_taken_for_the_same():
    with toy_server.running(lambda: 0.3, noise=0.02) as address:
        campaign = toy({"a": {"policy": address}})
        evaluate(campaign)
        again = evaluate(campaign)
        assert "shard a" in again.jobs and "answers do not repeat" in again.said
        campaign["checkpoints"]["a"]["options"] = {"version": "step-1"}
        evaluate(campaign)
        assert evaluate(campaign).jobs == []


WRAPPER = f"""
import sys
sys.path.append({str(TOY.parent)!r})
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings

def load(settings):
    benchmark = load_benchmark(settings.model_copy(update={{"name": "{TOY}:Toy"}}))
    made = benchmark.simulator
    def simulator(view, fast=True):
        import lots
        point = made(view, fast)
        observe = point.observe
        point.observe = lambda: {{**observe(), "lot": observe()["lot"] * lots.FACTOR * ONE}}
        return point
    benchmark.simulator = simulator
    return benchmark
ONE = 1
"""


@pytest.mark.parametrize(
    "edit", [{"lots.py": "FACTOR = 0"}, {"wrapper.py": WRAPPER + "ONE = 0"}], ids=["helper", "own"]
)
def test_a_plug_in_that_wraps_another_benchmark(edit):
    write({"wrapper.py": WRAPPER, "lots.py": "FACTOR = 1"})
    write_policy("def load(weights): return Rated(0.3)")
    check_rerun(toy(benchmark={"name": "wrapper.py:load"}), lambda: write(edit), "changed")


def test_a_plug_in_that_wraps_a_built_in_inherits_none_of_its_passes():
    wrap = "import sweepgate.benchmarks as b\n"
    wrap += "def load(s): return b.load_benchmark(s.model_copy(update={'name': 'robosuite'}))"
    write({"wrapper.py": wrap})
    runs = [new_run(Path(), lift(benchmark={"name": n})) for n in ("robosuite", "wrapper.py:load")]
    assert len({verdicts.fidelity_path(run, "tasks") for run in runs}) == 2


def test_a_change_that_nothing_records_shows_when_a_job_loads_the_model():
    write_policy("import os\ndef load(weights): return Rated(os.popen('cat uns*').read())")
    write({"unseen": 0.3})
    evaluate()
    write({"unseen": 1})
    more = toy(seeds=[0, 1])
    noticed = evaluate(more)
    assert (noticed.status, noticed.scores) == (1, {})
    assert "stored observations otherwise" in noticed.said
    assert evaluate(more).scores == evaluate().scores == {"a": 1.0}


class TestNothingReruns:
    LOAD = """
    import os, helper
    def load(weights, log, statistics):
        with open(log, "a") as stream:
            print("loaded", os.getenv("SLURM_JOB_ID"), file=stream)
        os.makedirs("scratch", exist_ok=True)
        files = weights, weights.with_name("stats"), statistics
        return Rated(sum(float(open(file).read()) for file in files) + helper.RATE)
    """

    @pytest.fixture(autouse=True)
    def evaluated(self, in_a_project):
        write_policy(self.LOAD)
        write({"run/1.pt": 0.1, "run/stats": 0.1, "helper.py": "RATE = 0.1", "zero": 0, "log": ""})
        assert evaluate(self.campaign()).scores == {"a": 0.3}
        self.loads = Path("log").read_text()

    def campaign(self, name="a", weights="run/1.pt"):
        options = {"log": "log", "statistics": str(Path("zero").absolute())}
        return toy({name: {"weights": weights, "options": options}})

    def check(self, name="a", weights="run/1.pt"):
        outcome = evaluate(self.campaign(name, weights))
        assert set(outcome.jobs) <= {"aggregate"} and outcome.scores == {name: 0.3}
        assert Path("log").read_text() == self.loads
        assert main(["verify", "results/test", "--replay", "2"]) == 0

    def test_after_a_touch_or_in_another_job(self, monkeypatch):
        for file in "policy.py", "helper.py", "run/1.pt", "run/stats":
            write({file: Path(file).read_text()})
        monkeypatch.setenv("SLURM_JOB_ID", "7")
        shutil.rmtree("scratch")
        self.check()

    @pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
    def test_after_a_move_or_in_a_clone(self, project, monkeypatch, move):
        move(project, project.with_name("other"))
        monkeypatch.chdir(project.with_name("other"))
        for hidden in Path("results/test").glob(".*/"):
            shutil.rmtree(hidden)
        self.check()
        write({"run/stats": 0.8})
        assert evaluate(self.campaign()).scores == {"a": 1.0}

    def test_after_renaming_the_checkpoint_and_moving_its_folder(self):
        Path("run").rename("archive")
        self.check("renamed", "archive/1.pt")
        assert set(
            evaluate(self.campaign("renamed", "archive/1.pt")).results.gates.checkpoint.dropna()
        ) == {"renamed"}

    def test_after_an_edit_is_undone(self):
        write({"run/stats": 0.8})
        evaluate(self.campaign())
        write({"run/stats": 0.1})
        self.loads = Path("log").read_text()
        self.check()

    def test_but_the_same_weights_beside_other_files_do(self):
        write({"other/1.pt": 0.1, "other/stats": 0.8})
        assert evaluate(self.campaign("b", "other/1.pt")).scores == {"b": 1.0}

    def test_unless_it_is_asked_for(self):
        assert main(["redo", "test", "a"]) == 0
        redone = evaluate(self.campaign())
        assert redone.jobs == ["gates a", "shard a", "aggregate"]
        assert "`sweepgate redo` asked for it" in redone.said
        assert main(["redo", "results/test"]) == 0
        assert evaluate(self.campaign()).jobs == ["fidelity", *redone.jobs]
        assert len(list(Path("results/test/shards").rglob("*.parquet"))) == 3
        assert main(["redo", "test", "b"]) == 1


def test_a_shared_model_is_recorded_too():
    batching = (
        "class Batched(Rated):\n    def act_batch(self, all): return list(map(self.act, all))\n"
    )
    write({"policy.py": RATED + batching + "def load(weights): return Batched(open('x').read())"})
    write({"x": 0.3})
    check_rerun(toy(sweep={"cores": 2}), lambda: write({"x": 1}), "x changed")

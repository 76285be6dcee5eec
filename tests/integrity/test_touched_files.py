"""Another program links, shares or rewrites a file just after a job has read it."""

import os
from pathlib import Path

import pytest
from toy_campaigns import TOY, add_to_path, evaluate, set_rate, toy, write, write_policy

from sweepgate.run.input_check import InputCheck

pytestmark = pytest.mark.slow

INSTALLED = "../env/site-packages/model.py"
IMPORTING = "import model\ndef load(weights): return Rated(model.RATE)"
READING = "def load(weights): return Rated(open('rate').read())"


def link(file):
    """As uv and conda do for each new environment, and `cp -al` for a backup."""
    os.link(file, f"../link-{Path(file).stat().st_nlink}")


def link_briefly(file):
    os.link(file, "../link")
    Path("../link").unlink()


def share(file):
    Path(file).chmod(0o664)


def rewrite(file):
    """As `cp -p` does from a tree whose files all have one date."""
    then = Path(file).stat()
    edit(file)
    os.utime(file, ns=(then.st_atime_ns, then.st_mtime_ns))


def edit(file):
    Path(file).write_text(Path(file).read_text().replace("0.3", "0.8"))


@pytest.fixture
def run_while(monkeypatch):
    """`touch(file)` happens between the load and its check, in the job of that name."""
    add_to_path(monkeypatch, Path(INSTALLED).parent)

    def run(touch, file, job, **campaign):
        set_rate(file, 0.3)
        write_policy(IMPORTING if file.endswith(".py") else READING)
        real, jobs = InputCheck.check_records, []

        def check_records(self, *arguments, **keywords):
            if jobs[-1] == job:
                touch(file)
                Path("../touched").touch()
            real(self, *arguments, **keywords)

        monkeypatch.setattr(InputCheck, "check_records", check_records)
        outcome = evaluate(toy(**campaign), jobs.append)
        assert Path("../touched").exists()
        return outcome

    return run


@pytest.mark.parametrize(
    ("touch", "file", "job"),
    [
        (link_briefly, INSTALLED, "gates a"),
        (link, "model.py", "gates a"),
        (link, "rate", "gates a"),
        (link, INSTALLED, "shard a"),
        (share, "model.py", "shard a"),
        (share, "rate", "shard a"),
    ],
)
def test_a_link_or_a_permission_is_no_change(run_while, touch, file, job):
    outcome = run_while(touch, file, job)
    assert (outcome.status, outcome.scores) == (0, {"a": 0.3})
    set_rate(file, 1)
    assert f"{Path(file).name} changed" in evaluate().said.partition("\n")[0]


def test_nor_is_it_for_a_plug_in(run_while):
    write({"wrapper.py": f"import model, runpy\nToy = runpy.run_path({str(TOY)!r})['Toy']"})
    outcome = run_while(link, INSTALLED, "fidelity", benchmark={"name": "wrapper.py:Toy"})
    assert (outcome.status, outcome.scores) == (0, {"a": 0.3})


@pytest.mark.parametrize(
    ("touch", "file", "job"),
    [
        (edit, INSTALLED, "gates a"),
        (rewrite, "model.py", "gates a"),
        (rewrite, "rate", "gates a"),
        (rewrite, INSTALLED, "shard a"),
        (rewrite, "rate", "shard a"),
    ],
)
def test_other_bytes_are_a_change(run_while, touch, file, job):
    outcome = run_while(touch, file, job)
    assert (outcome.status, outcome.scores) == (1, {})
    assert f"{Path(file).name} changed" in outcome.said

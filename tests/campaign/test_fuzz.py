"""A damaged file is read or refused with a message: no parser of ours raises anything else."""

import csv
import io
import json
import random
import re
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweepgate.analysis.trials import Models, read_trials
from sweepgate.base.errors import SweepgateError
from sweepgate.base.sheets import SEPARATORS, as_text, read_sheet
from sweepgate.benchmarks.calvin.sequences import read_chains
from sweepgate.benchmarks.calvin.symbols import START_CONDITIONS
from sweepgate.benchmarks.skills import tasks
from sweepgate.benchmarks.skills.model import ObjectEntry
from sweepgate.benchmarks.skills.objects import read_object
from sweepgate.campaign.load import load_campaign
from sweepgate.gates._anchor.files import read_results

ROUNDS = 120
ODD = [
    *("null", "true", "[]", "{}", "[[]]", '{"a": []}', '""', '"a"', "-1", "0", "0.5", "1e999"),
    *("NaN", ".nan", "9" * 5000, "*a", "&a", "<<", "!!int", "!!bool a", "!!set", "?", "%YAML 9.9"),
    *('"\\U99999999"', '"\\ud800"', "\0", "\ufeff", "\xa0", "\t", "\n", "\r", *"\"',;:-[]{}<>&#"),
]
CAMPAIGN = """
campaign: c
benchmark: {name: robosuite, suites: [Lift], sequences: 5}
teacher: {export: {horizon: 8}}
checkpoints:
  a:
    policy: p
    options: {x: 1}
    contract:
      images: {i: {camera: c, size: [2, 3], crop: 0.9}}
      state: {s: [eef_position, {eef_rotation: quaternion, order: wxyz}]}
      action: {scale: {position: 1}, gripper: {open: 0, close: 1}}
  b: {policy: p, contract: {preset: pi0}}
"""
SKILLS = """
tasks:
  a:
    instruction: put it in
    scene: {peg: [0, 0.13], holes: [0, -0.13]}
    stages:
      take: {skill: grasp-part, part: peg.head, lift: 0.03, after: []}
      put: {skill: insert, part: peg.tip, target: holes.red, depth: 0.01, after: [take]}
"""
MJCF = """<?xml version="1.0" encoding="utf-8"?><mujoco><compiler meshdir="."/><worldbody>
<body name="box"><body name="lid"><joint type="hinge"/></body></body></worldbody></mujoco>"""
EPISODE = {"metrics": {"success": True, "completed_subtasks": 2}}
VLA_EVAL = [{"task": name, "episodes": [EPISODE]} for name in ("a", "seq_1")]
LEROBOT = [{"task_group": "a", "task_id": 0, "metrics": {"successes": [True, False]}}]
STARTS = pd.DataFrame([("a", "s", 0, "t")], columns=["checkpoint", "suite", "sequence", "task"])
MODELS = Models({"a": "m"}, {"a": "m"})
FILES = {
    "campaign.yaml": (load_campaign, CAMPAIGN),
    "skills.yaml": (tasks.read_tasks, SKILLS),
    "object.xml": (lambda p: read_object(ObjectEntry(file=p.name, parts=["lid"]), p.parent), MJCF),
    "anchor.csv": (read_results, 'task,successes,episodes\n"a, b",1,2\nc,0,3\n'),
    "trials.csv": (
        lambda p: read_trials(p, STARTS, MODELS),
        "suite;sequence;task;success\ns;0;t;1\n",
    ),
    "calvin.json": (read_results, {"1": {"task_info": {"a": {"success": 1, "total": 2}}}}),
    "lerobot.json": (read_results, {"per_task": LEROBOT}),
    "vla-eval.json": (read_results, {"config": {"params": {"suite": "s"}}, "tasks": VLA_EVAL}),
    "chains.json": (read_chains, [[START_CONDITIONS[0]._asdict(), ["open_drawer"]]]),
}


def damaged(text, draw):
    """With one or two of its words, bracketed values or signs replaced."""
    for _ in range(draw.choice([1, 1, 2])):
        pattern = draw.choice([r'"[^"]*"|[\w.-]+', r"\{[^{}]*\}|\[[^][]*\]|\w+", r"\W|\w+"])
        if found := list(re.finditer(pattern, text)):
            start, end = draw.choice(found).span()
            new = draw.choice(ODD) if draw.random() < 0.8 else draw.choice(found)[0]
            text = text[:start] + new + text[end:]
    return text


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path, monkeypatch):
    (few := tmp_path / "few.yaml").write_text(SKILLS.replace("  a:", "  z:").replace("it in", "it"))
    monkeypatch.setattr(tasks, "BUILT_IN", few)  # the real one takes most of the time
    (read, clean), path, draw = FILES[name], tmp_path / name, random.Random(0)
    clean = clean if isinstance(clean, str) else json.dumps(clean)
    path.write_text(clean)
    read(path)
    for _ in range(ROUNDS):
        path.write_text(damaged(clean, draw))  # after a failure, the file holds the case
        with suppress(SweepgateError):
            read(path)


cells = st.text('ab1 é,;|\t\n"=-@', min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.tuples(cells, cells), max_size=4),
    st.sampled_from(SEPARATORS),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_whatever_a_spreadsheet_saves_is_read_back(tmp_path_factory, rows, separator, quoting):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "sheet.csv"
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([["My title"], [], ["Task", "Note"], *(map(as_text, row) for row in rows)])
    path.write_text(text.getvalue())
    assert [(row["task"], row["note"]) for row in read_sheet(path, ["task", "note"])] == rows

"""Reading tasks and objects. No simulator starts here."""

import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from ruamel.yaml import YAML
from skill_tasks import own_tasks, skills

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._graphs import Skill
from sweepgate.benchmarks.skills.objects import built_in

GRASP = {"skill": "grasp-part", "part": "peg.head"}
ALIGN = {"skill": "align", "part": "peg.tip", "target": "holes.red"}
TASK = {"instruction": "do it", "scene": {"peg": [0, -0.11], "holes": [0, 0.07]}}


def test_every_skill_has_a_task():
    used = {goal.skill for task in skills().tasks.values() for goal in task.goals.values()}
    assert used == set(get_args(Skill))


def test_a_changed_instruction_keeps_the_start_and_changes_one_attribute():
    benchmark = skills(sequences=1)
    for sequence in benchmark.sequences():
        changed = benchmark.change_instruction(sequence)
        (old,), (new,) = sequence.subtasks, changed.subtasks
        assert (changed.suite, changed.condition) == (sequence.suite, sequence.condition)
        assert new.replaces == old.task != new.task
        words = zip(old.instruction.split(), new.instruction.split(), strict=True)
        assert len({frozenset(pair) for pair in words if pair[0] != pair[1]}) == 1


@pytest.mark.parametrize("name", built_in())
def test_shapes_vary_and_stay_within_the_compiled_bounds(name):
    def sizes(draw):
        geoms = built_in()[name].generate(draw).iterfind("worldbody//geom")
        return np.array([float(n) for geom in geoms for n in geom.get("size").split()])

    drawn = np.array([sizes(np.random.default_rng(seed).uniform) for seed in range(4)])
    assert (drawn <= sizes(max)).all()
    assert len(np.unique(drawn, axis=0)) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stages": {"a": GRASP | {"after": "b"}, "b": ALIGN}}, "wait for each other"),
        ({"stages": {"grasp": GRASP, "b": ALIGN | {"after": "gras"}}}, "did you mean 'grasp'"),
        ({"stages": {"a": GRASP | {"part": "peg.haed"}}}, "did you mean 'peg.head'"),
        ({"stages": {"a": GRASP | {"skill": "grasp"}}}, "did you mean 'grasp-part'"),
        ({"stages": {"a": GRASP | {"lfit": 0.1}}}, "did you mean 'lift'"),
        ({"stages": {"a": GRASP | {"depth": 0.1}}}, "grasp-part takes no 'depth'"),
        ({"stages": {"a": GRASP | {"lift": float("nan")}}}, "a.lift"),
        ({"stages": {"a": GRASP, "b": ALIGN | {"skill": "insert"}}}, "insert needs 'depth'"),
        ({"stages": {"a": ALIGN}}, "put a grasp-part stage for it before"),
        ({"stages": {"a": GRASP, "b": ALIGN | {"target": "peg.head"}}}, "'peg' itself"),
        ({"stages": {"a": GRASP | {"skill": "press-part"}}}, "needs a part on one slide joint"),
        ({"stages": {"a": GRASP | {"part": "holes.red", "lift": 0.1}}}, "fixed to the table"),
        ({"stages": {}}, "tasks.mine.stages"),
        ({"scene": {"pge": [0, 0]}}, "did you mean 'peg'"),
        ({"scene": {"peg": [0, 0], "holes": [0, 0.1]}}, "at least 0.170 m apart"),
        ({"scene": {"peg": [0, 2]}}, "tasks.mine.scene.peg"),
        ({"changed": "grasp_cap"}, "should have the same scene"),
        ({"changed": "align_rde"}, "did you mean 'align_red'"),
        ({"instruction": "put the peg in the red hole"}, "could tell them apart"),
    ],
)
def test_a_faulty_task_is_refused(tmp_path, change, message):
    path = tmp_path / "tasks.yaml"
    YAML().dump({"tasks": {"mine": TASK | {"stages": {"a": GRASP}} | change}}, path)
    with pytest.raises(SweepgateError, match=message) as raised:
        skills(tasks=str(path))
    assert str(path) in str(raised.value)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("own_tasks.yaml", "[lid,", "[lidd,", "objects.chest: no body is named 'lidd'"),
        ("own_tasks.yaml", "chest.xml", "chest.mjcf", "chest.mjcf cannot be read"),
        ("own_tasks.yaml", "open_chest", "grasp_cap", "a built-in task has this name"),
        ("chest.xml", "base.obj", "gone.obj", "gone.obj"),
        ("chest.xml", "</mujoco>", "", "chest.xml cannot be read"),
        ("chest.xml", "</worldbody>", "<body/></worldbody>", "has 2 bodies"),
        ("chest.xml", "</mujoco>", "<actuator><motor/></actuator></mujoco>", "has actuators"),
    ],
)
def test_a_faulty_object_is_refused(tmp_path, file, old, new, message):
    path = own_tasks(tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(SweepgateError, match=message):
        skills(tasks=str(path))


def test_unknown_settings_are_refused():
    with pytest.raises(SweepgateError, match="did you mean 'grasp_cap'"):
        skills("grasp-cap")
    with pytest.raises(SweepgateError, match="did you mean 'tasks'"):
        skills(task="mine.yaml")


def test_identity_follows_the_content_of_tasks_models_and_meshes(tmp_path):
    path = own_tasks(tmp_path)

    def after(file, old, new):
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
        return skills(tasks=str(path)).identity()["tasks"]

    digests = [
        after("own_tasks.yaml", "", ""),
        after("own_tasks.yaml", "objects:", "# a comment\nobjects:"),
        after("own_tasks.yaml", "degrees: 40", "degrees: 41"),
        after("chest.xml", "-80 80", "-70 70"),
        after("meshes/base.obj", "v 1 1 1", "v 1 1 2"),
    ]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


def test_a_login_node_needs_no_simulator(tmp_path):
    code = (
        "import sys; from sweepgate.benchmarks.skills import load, BenchmarkSettings as S; "
        "b = load(S(name='skills', options={'tasks': sys.argv[1]})); b.identity(); "
        "print(len(b.sequences()), {'mujoco', 'robosuite'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, str(own_tasks(tmp_path))]
    assert subprocess.check_output(command, text=True).strip() == "100 set()"

"""The `variants` gate on the real simulator: it blocks real faults and passes health."""

from contextlib import closing

import pytest
from campaigns import lift, new_run

from sweepgate.gates import variants, verdicts
from sweepgate.gates._variants import instructions
from sweepgate.gates.context import Context
from sweepgate.gates.variants import Change

pytestmark = pytest.mark.slow

SEEING = {"cameras": ["agentview"]}
STACK = {"suites": ["Stack"]}


def gate(folder, diagnostics, benchmark, fault=None):
    faulty = {"name": "faulty_variants:load", "options": {"fault": fault}} if fault else {}
    run = new_run(folder, lift(benchmark=benchmark | faulty, diagnostics=diagnostics))
    with closing(Context(run)) as context:
        context.benchmark.step_limit = lambda sequence: 90  # the teacher needs under 70
        return list(variants.check(context))


def test_sound_variants_pass(tmp_path):
    findings = gate(tmp_path, ["camera", "lighting", "instruction"], SEEING | STACK)
    assert [(f.task, f.verdict) for f in findings] == [
        ("Stack", "pass"),
        ("Stack", "pass"),
        ("StackGreenOnRed", "pass"),
    ]
    for finding in findings[:2]:
        amounts = [change["least"] for change in finding.evidence["changes"].values()]
        assert amounts == sorted(amounts)
        assert finding.evidence["afterwards"]["most"] == 0


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("ignores_perturbations", "lighting", "left a frame as it was"),
        ("perturbation_moves_the_cube", "camera", "other states"),
        ("perturbation_stays", "camera", "order of episodes"),
    ],
)
def test_a_faulty_perturbation_blocks(tmp_path, fault, kind, words):
    (finding,) = gate(tmp_path, [kind], SEEING, fault)
    assert finding.blocks
    assert words in finding.message


@pytest.mark.parametrize(
    ("fault", "starts", "words"),
    [
        ("another_scene", 1, "the scene differs"),
        ("same_words", 1, "the instruction is the same"),
        ("new_task_is_done_already", 1, "doing nothing succeeds"),
        ("judges_the_old_task", 1, "ignores the instruction would pass"),
        ("new_task_cannot_be_done", 4, "the teacher fails"),
    ],
)
def test_a_faulty_instruction_blocks(tmp_path, fault, starts, words):
    (finding,) = gate(tmp_path, ["instruction"], STACK | {"sequences": starts}, fault)
    assert finding.blocks
    assert words in finding.message


def test_too_little_evidence_does_not_block():
    def trial(old, new):
        return instructions.Trial(True, False, False, old, new, None if old is None else False)

    def verdict(*trials):
        return instructions.judge("a", "b", list(trials)).verdict

    assert verdict(trial(True, False)) == "warn"
    assert verdict(*[trial(False, False)] * 4) == "warn"
    assert verdict(trial(True, False), trial(True, True)) == "pass"
    assert verdict(trial(None, None)) == "skipped"


def test_a_noisy_renderer_is_no_defect():
    noise = Change(0.2, 0.3, False)
    assert variants.judge({"camera-1": Change(5, 6, False)}, noise, noise).verdict == "pass"
    assert variants.judge({"camera-1": Change(0.3, 0.4, False)}, noise, noise).verdict == "warn"
    unrepeatable = Change(0, 0, True)
    finding = variants.judge({"camera-1": Change(5, 6, True)}, unrepeatable, unrepeatable)
    assert finding.verdict == "warn"


def test_only_its_own_settings_rerun_it(tmp_path):
    def paths(**campaign):
        run = new_run(tmp_path, lift(**{"benchmark": SEEING, **campaign}))
        return [
            verdicts.fidelity_path(run, "teacher_replay"),
            verdicts.campaign_path(run, variants.GATE),
        ]

    first = paths(diagnostics=["camera"])
    more = {"seeds": [0, 1], "checkpoints": {"a": {"policy": "scripted"}}}
    assert paths(diagnostics=["stages", "camera"], **more) == first
    other = paths(diagnostics=["camera", "lighting"])
    assert other[0] == first[0]
    assert other[1] != first[1]

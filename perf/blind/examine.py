"""One case through the gates that look for causes, and the score under what they print."""

import re
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from perf.blind.faults import Case
from perf.blind.robots import ROBOTS
from sweepgate.campaign.model import Campaign
from sweepgate.gates import registry
from sweepgate.gates.context import Context
from sweepgate.gates.running import findings_of
from sweepgate.run.planning import new_run

GATES = "step_limit", "training_data", "contract", "actions"
STARTS = range(60, 100)  # on which scores are measured; the gates take theirs from 0 on
RUNS = 3
LEAST_COST, RESTORED = 0.2, 0.05
# The causes that are no lines of a contract, by the words that name them.
CAUSES = {
    "lag": "the delay is in the policy",
    "step_limit": "raise or remove",
    "home": "from the start pose",
    "scene": "the scene is not the training data's|differ from ours at the same start",
    "zeros": "exact zeros|distinct values|failures show",
}


@dataclass
class Result:
    case: str
    kind: int | str
    taught: bool
    twin: float
    score: float
    blocked: bool = False
    named: set[str] = field(default_factory=set)
    wrong: bool = False
    restored: bool = False
    rollouts: int = 0  # of the gate `contract`
    messages: list[str] = field(default_factory=list)


def opened(folder, seed, kind, twin=False, contract=None, mended=()):
    case = Case(seed, kind)
    changes = {
        key: value
        for each in ([] if twin else case.corruptions)
        for key, value in each.benchmark.items()
        if not each.places & set(mended)
    }
    (data := folder / "data").write_text("generated")
    campaign = {
        "campaign": "blind",
        "benchmark": {
            "name": "perf.blind.robots:Generated",
            "max_steps": changes.pop("max_steps", None),
            "cameras": None if case.policy["vision"] else [],
            "options": {"robot": case.robot, **changes},
        },
        "teacher": case.teacher
        and {"source": "scripted" if case.teacher == "scripted" else str(data)},
        "checkpoints": {
            "a": {
                "policy": "perf.blind.faults:Corrupted",
                "options": {"seed": seed, "kind": kind, "twin": twin, "lags": "lag" not in mended},
                "contract": contract,
            }
        },
    }
    run = new_run(Campaign.model_validate(campaign), Path(tempfile.mkdtemp(dir=folder)))
    run.save()
    run.logs.mkdir(parents=True)
    return closing(Context(run, "a"))


def score(context):
    starts = context.benchmark.sequences()
    return sum(context.play(starts[n])[0].outcome == "success" for n in STARTS) / len(STARTS)


def places_in(contract, robot):
    """What the printed lines change."""
    action, parts = dict(contract.get("action", {})), ROBOTS[robot].conventions.actions.parts
    places = {*contract.get("state", ()), *contract.get("images", ())}
    places |= {f"action {name}" for name in action.pop("parts", ())}
    places |= {f"action {arm}.gripper" for arm in action.pop("arms", ())}
    places |= {f"action {kind}" for kind in action.pop("scale", None) or ()}
    if action.pop("gripper", None):
        places |= {f"action {part.name}" for part in parts if part.kind == "gripper"}
    return places | set(action)


def examine(seed, kind):
    """None for corruptions that cost less than 20 points."""
    case = Case(seed, kind)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with opened(folder, seed, kind) as context:
            twin = own = score(context)
        if case.corruptions:
            if own > 1 - LEAST_COST:
                return None
            with opened(folder, seed, kind, twin=True) as context:
                twin = score(context)
            if twin - own < LEAST_COST - 1e-9:
                return None
        result = Result(f"{seed}: {case}", kind, bool(case.teacher), twin, own)
        contract, mended = {}, set()
        for _ in range(RUNS):  # as a user would: mend what is named, and run again
            with opened(folder, seed, kind, contract=contract or None, mended=mended) as context:
                readings, causes, blocked = _gated(context, result)
            places = [places_in(lines, case.robot) for lines in readings]
            result.blocked |= blocked
            result.wrong |= bool(causes - case.places) or not any(p <= case.places for p in places)
            result.named |= causes | places[0]
            if not (case.corruptions and (readings[0] or causes - mended)):
                break
            mended |= causes
            for key, value in readings[0].items():
                merges = key in ("state", "images")
                contract[key] = contract.get(key, {}) | value if merges else value
            with opened(folder, seed, kind, contract=contract or None, mended=mended) as context:
                result.restored = score(context) >= twin - RESTORED - 1e-9
            if result.restored:
                break
        return result


def _gated(context, result):
    """The printed lines and those said to fit as well, the other causes, and whether it blocks."""
    lines, causes, _ = [{}], set(), context.episodes
    for gate in GATES:
        context.set_up_runner()
        before = context.rollouts
        findings = list(findings_of(registry.BY_ID[gate], context))
        if gate == "contract":
            result.rollouts = max(result.rollouts, context.rollouts - before)
        for finding in (each for each in findings if each.verdict in ("warn", "fail")):
            result.messages.append(f"{gate} {finding.verdict}: {finding.message}")
            causes |= {name for name, words in CAUSES.items() if re.search(words, finding.message)}
            if "repair" in finding.evidence:
                texts = finding.evidence["yaml"], *finding.evidence["alike"]
                lines = [YAML(typ="safe").load(text) for text in texts]
        if any(finding.blocks for finding in findings):
            return lines, causes, True
    return lines, causes, False

"""Can the benchmark serve the checkpoint's contract?"""

from collections.abc import Iterator

from sweepgate.contracts.resolve import Resolution
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding


def check(context: Context) -> Iterator[Finding]:
    yield judge_resolution(context.evaluator.resolution)


def judge_resolution(resolution: Resolution) -> Finding:
    evidence = {
        "status": resolution.status,
        "transforms": resolution.transforms,
        "reasons": resolution.reasons,
        "notes": resolution.notes,
    }
    if resolution.status == "refused":
        message = f"the contract is refused: {'; '.join(resolution.reasons)}"
        return Finding("fail", message, "defect", evidence=evidence)
    seen = "direct: observations and actions pass bit for bit"
    if resolution.transforms:
        seen = f"adapted, by {len(resolution.transforms)} recorded transforms"
    return Finding(
        "pass",
        " ".join([f"the contract resolves as {seen}.", *resolution.notes]),
        evidence=evidence,
    )

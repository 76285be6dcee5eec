"""The gates, in the order in which they run."""

from sweepgate.campaign.model import AUTHORS, Checkpoint
from sweepgate.gates import (
    BREAKER,
    actions,
    anchor,
    answers,
    batching,
    contract,
    copies,
    dataset,
    export_horizon,
    fast_path,
    fingerprint,
    frames,
    perturbations,
    repeatability,
    reset_fidelity,
    responses,
    smoke,
    step_limit,
    tasks,
    teacher_replay,
    training_data,
    variants,
    weights,
)
from sweepgate.gates.gate import Gate

# On one CPU. All of them run, since each can show a different fault.
FIDELITY = (export_horizon.GATE, teacher_replay.GATE, reset_fidelity.GATE, tasks.GATE, dataset.GATE)
# For the whole campaign too, once those have passed, with the sweep's resources.
VARIANTS, PERTURBATIONS = variants.GATE, perturbations.GATE
DRAWING = (reset_fidelity.DRAWING, dataset.DRAWING, VARIANTS, PERTURBATIONS)
# For a checkpoint, with the sweep's resources, up to the first that blocks.
CONTRACT, WEIGHTS = contract.GATE, weights.GATE
OF_A_CHECKPOINT = (
    step_limit.GATE,  # these two first, since no search for a convention would mend what they find
    training_data.GATE,
    CONTRACT,
    smoke.GATE,
    anchor.GATE,
    repeatability.GATE,
    fast_path.GATE,
    frames.GATE,
    responses.GATE,
    answers.GATE,
    actions.GATE,
    fingerprint.GATE,
    batching.GATE,
    WEIGHTS,  # late, since it unloads the policy
    copies.GATE,
)
BY_ID = {gate.id: gate for gate in (*FIDELITY, *DRAWING, *OF_A_CHECKPOINT)}
NAMES = (*dict.fromkeys(gate.name for gate in BY_ID.values()), BREAKER)


def of_checkpoint(checkpoint: Checkpoint) -> list[Gate]:
    """The authors' own harness goes first: it shows in two episodes what others search for."""
    return sorted(
        OF_A_CHECKPOINT, key=lambda gate: gate is not anchor.GATE or checkpoint.anchor != AUTHORS
    )

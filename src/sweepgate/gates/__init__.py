"""The gates, in the order in which they run.

A gate is the module of that name here. Its `check(context)` yields findings. One that also has
`review(context, rollouts)` is asked again for each checkpoint, with the rollouts of the sweep, and
one with `validate(campaign, name, benchmark)` checks that checkpoint's settings before any job.
"""

# For the whole campaign, on one CPU. All of them run, since each can show a different fault.
FIDELITY_GATES = ("export_horizon", "teacher_replay", "reset_fidelity", "tasks", "dataset")

# For the whole campaign too, once those have passed, with the sweep's resources: `variants`, and
# the function `check_drawing` of each gate that has said in its evidence that it DRAWS.
VARIANTS = "variants"
DRAWS = "draws"
DRAWING_JOB = "_campaign"  # in the place of a checkpoint's name, which none can have

# For each checkpoint, with the sweep's resources. The first that blocks ends them, except that a
# score which one of SCORING rejects is followed by EXPLAINING, which may find its cause.
SCORING = ("smoke", "anchor")
EXPLAINING = ("frames", "responses", "actions", "weights")
CHECKPOINT_GATES = (
    "contract",
    *SCORING,
    "repeatability",
    "fast_path",
    "frames",
    "responses",
    "answers",
    "actions",
    "fingerprint",
    "batching",
    "weights",  # last, since it unloads the policy
)

# After those, in the job's own process.
COPIES = "copies"

# Decided while the sweep runs.
BREAKER = "breaker"

GATES: tuple[str, ...] = (*FIDELITY_GATES, VARIANTS, *CHECKPOINT_GATES, COPIES, BREAKER)

"""The gates. `gate.py` says what one is, and `registry.py` lists them in order.

Snakemake reads this file in every cluster job, so it holds only the names that its rules need.
"""

FIDELITY_GATES = ("export_horizon", "teacher_replay", "reset_fidelity", "tasks", "dataset")
FIDELITY_JOB = "fidelity_gates"
DRAWING_JOB = "_campaign"  # in the place of a checkpoint's name, which none can have
BREAKER = "breaker"  # decided while the sweep runs

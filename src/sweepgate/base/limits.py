"""Limits that both a campaign and a benchmark's adapter check."""

MAX_SEQUENCES = 100_000  # of one task
MAX_STEPS = 100_000  # of one rollout

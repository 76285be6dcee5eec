"""The one rollout path: gates and sweep step the simulator through `runner` alone."""

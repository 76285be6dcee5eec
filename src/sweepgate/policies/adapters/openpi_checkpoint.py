"""An openpi checkpoint as a policy, for `contract: pi0` or `pi05`. Unlike its server, it is seeded.

It imports nothing of sweepgate, so that it runs under `python:`, in openpi's own environment.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from openpi.policies.policy_config import create_trained_policy
from openpi.training.config import get_config


class OpenpiPolicy:
    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def reset(self, seed: int) -> None:
        """openpi carries one key through all episodes, and has no public way to set it anew."""
        self.policy._rng = jax.random.key(seed % 2**32)

    def act(self, observation: Mapping[str, Any]) -> Any:
        """The whole chunk, of which the contract executes the first steps."""
        try:
            return self.policy.infer(dict(observation))["actions"]
        except KeyError as error:
            raise ValueError(
                f"the config reads {error}, and the observation has {', '.join(observation)}; "
                "on LIBERO use `contract: pi0`"
            ) from error


def load(weights: Path | None, config: str | None = None, **options: Any) -> OpenpiPolicy:
    """`config` is the name that it was trained under. `options` go to `sample_actions`."""
    if weights is None or not any((weights / n).exists() for n in ("params", "model.safetensors")):
        raise ValueError(
            f"weights: {weights} is not an openpi checkpoint's folder with params or "
            "model.safetensors; name the folder of one step"
        )
    if config is None:
        raise ValueError(
            "options.config: an openpi checkpoint does not record its training config; "
            "name it, such as pi05_libero"
        )
    # JAX would take three quarters of a GPU that other workers and the renderer share.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return OpenpiPolicy(create_trained_policy(get_config(config), weights, sample_kwargs=options))

"""What the scripts beside this one share. They run in the model's environment, without sweepgate.

Each takes a JSON file with `weights`, `options`, `output`, `limit`, `recorded` (steps) and `seeds`
(the policy's, one for each episode), and with whatever its loader's `request` adds.
"""

from __future__ import annotations

import json
import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np

POLICIES = Path(__file__).parents[1]


class Recorder:
    def __init__(self) -> None:
        self.request = json.loads(Path(sys.argv[1]).read_text())
        self._episodes: list[dict[str, Any]] = []
        self._seen: list[dict[str, Any]] = []
        self._seed = runpy.run_path(str(POLICIES / "host.py"))["seed_globals"]

    def see(self, observation: dict[str, Any]) -> None:
        """Just before the policy does. At an episode's first, its noise is seeded as ours is."""
        if not self._seen:
            self._seed(self.request["seeds"][len(self._episodes)])
        if len(self._seen) < self.request["recorded"]:
            self._seen.append({key: np.array(value) for key, value in observation.items()})

    def end(self, actions: Any, success: bool | None, start: dict[str, Any] | None = None) -> None:
        """`start` is a snapshot, where the harness cannot be told which start to play."""
        folder, number = Path(self.request["output"]), len(self._episodes)
        arrays: dict[str, Any] = {
            key: np.stack([seen[key] for seen in self._seen]) for key in self._seen[0]
        }
        arrays["absolute_actions" if self.request.get("absolute") else "actions"] = actions
        np.savez(folder / f"episode-{number}.npz", **arrays)
        if start:
            np.savez(folder / f"start-{number}.npz", **start)
        self._episodes.append({"success": success, "steps": len(actions)})
        self._seen = []
        (folder / "episodes.json").write_text(json.dumps(self._episodes))


def adapter(name: str) -> dict[str, Any]:
    return runpy.run_path(str(POLICIES / "adapters" / f"{name}_checkpoint.py"))

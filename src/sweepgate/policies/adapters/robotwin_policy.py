"""A policy in RoboTwin's own interface, unchanged: `get_model`, `reset_model` and `eval`.

`eval` steps the environment itself. So it runs in a thread, which waits in `take_action` until
the next query. This file stands alone, for the policy's own environment.
"""

from __future__ import annotations

import importlib
import os
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np


class _Ended(BaseException):
    """The episode is over. It has to pass the policy's own handlers."""


class _Episode:
    """What the policy takes for `TASK_ENV`."""

    eval_success, step_lim = False, sys.maxsize

    def __init__(self, module: Any, model: Any) -> None:
        self._module, self._model, self.take_action_cnt = module, model, 0
        self._queries: SimpleQueue[Any] = SimpleQueue()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()

    def ask(self, observation: Mapping[str, Any]) -> Any:
        self._queries.put(observation)
        if isinstance(answer := self._answers.get(), BaseException):
            self._answers.put(answer)  # for any later query
            raise answer
        return answer

    def end(self) -> None:
        self._queries.put(None)
        self._thread.join()

    def _play(self) -> None:
        try:
            self._wait()
            while True:
                self._module.eval(self, self._model, self.get_obs())
        except BaseException as error:
            self._answers.put(error)

    def _wait(self) -> None:
        if (observation := self._queries.get()) is None:
            raise _Ended
        self._seen = observation

    def get_obs(self) -> dict[str, Any]:
        return _read(self._seen)

    def get_instruction(self) -> str:
        return self._seen["instruction"]

    def take_action(self, action: Any, action_type: str = "qpos") -> None:
        if action_type != self._seen["action_type"]:
            raise ValueError(
                f"the policy gives '{action_type}' actions, and the benchmark takes "
                f"'{self._seen['action_type']}': set benchmark.options.actions"
            )
        self.take_action_cnt += 1
        del self._seen  # a frame that is kept would have to be drawn
        self._answers.put(np.array(action))
        self._wait()


def _read(values: Any) -> Any:
    """A copy, with every frame drawn."""
    if isinstance(values, Mapping):
        return {key: _read(values[key]) for key in values}
    return values.copy() if isinstance(values, (list, np.ndarray)) else values


class Policy:
    def __init__(self, module: Any, model: Any) -> None:
        self._module, self._model = module, model
        self._episode: _Episode | None = None

    def reset(self, seed: int) -> None:
        self.close()
        self._module.reset_model(self._model)

    def act(self, observation: Mapping[str, Any]) -> Any:
        self._episode = self._episode or _Episode(self._module, self._model)
        return self._episode.ask(observation)

    def close(self) -> None:
        if self._episode:
            self._episode.end()
        self._episode = None


def load(weights: Path | None, policy_name: str, root: str = "", **overrides: Any) -> Policy:
    """`overrides` are those of its eval.sh. In them, `{weights}` stands for the checkpoint's."""
    import yaml

    def read(*parts: str) -> Any:
        return yaml.safe_load(Path(*parts).read_text(encoding="utf-8"))

    if not (root := root or os.environ.get("ROBOTWIN_ROOT", "")):
        raise ValueError("name RoboTwin's checkout in options.root, or in $ROBOTWIN_ROOT")
    where = str(weights and weights.absolute())
    os.chdir(Path(root).expanduser())  # policies open their files from there
    sys.path += [str(Path.cwd()), str(Path("policy").absolute())]
    settings = {**read("policy", policy_name, "deploy_policy.yml"), "policy_name": policy_name}
    for key, value in overrides.items():
        settings[key] = value.replace("{weights}", where) if isinstance(value, str) else value
    robots = read("task_config", f"{settings.get('task_config') or 'demo_clean'}.yml")["embodiment"]
    known = read("task_config", "_embodiment_config.yml")
    for number, arm in enumerate(("left", "right")):
        robot = (robots * 2)[number]
        if f"{arm}_arm_dim" not in settings:
            joints = read(known[robot]["file_path"], "config.yml")["arm_joints_name"][number]
            settings[f"{arm}_arm_dim"] = len(joints)
    module = importlib.import_module(policy_name)
    return Policy(module, module.get_model(settings))

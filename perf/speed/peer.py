"""vla-eval's side: its adapters, runner, connection and model server, without Docker.

The subclasses measure, and make its episodes the same as the other sides'. None adds work.
"""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import anyio
from vla_eval.connection import Connection
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve_async
from vla_eval.runners.sync_runner import SyncEpisodeRunner

from perf.speed.episodes import CHUNK, Work
from perf.speed.turns import SPAWN, Meter
from sweepgate.benchmarks import load_benchmark


class Server(PredictModelServer):
    def __init__(self, work: Work) -> None:
        super().__init__(chunk_size=CHUNK)
        self.chunks = (c for rows in work.actions for c in rows.reshape(-1, CHUNK, rows.shape[1]))

    def predict(self, obs: Any, ctx: Any) -> Any:
        return {"actions": next(self.chunks)}


def serve(work: Work, pipe: Pipe) -> None:
    async def main() -> None:
        async with anyio.create_task_group() as group:
            pipe.send(await group.start(serve_async, Server(work), "127.0.0.1", 0))

    anyio.run(main)


@contextmanager
def server(work: Work) -> Iterator[str]:
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=serve, args=(work, theirs))
    process.start()
    theirs.close()
    try:
        yield f"ws://127.0.0.1:{ours.recv()}"
    finally:
        process.kill()


def libero(work: Work, meter: Meter, folder: Path) -> tuple[Any, list[Any]]:
    from perf.speed.stock_loops import mujoco_state
    from sweepgate.benchmarks._mujoco.stack import start_renderer
    from sweepgate.benchmarks.libero import package, tasks

    start_renderer("egl")
    home = package.folder()
    paths = {"bddl_files": home / "bddl_files", "init_states": home / "init_files"}
    (folder / "config.yaml").write_text(json.dumps(paths, default=str))
    os.environ["LIBERO_CONFIG_PATH"] = str(folder)
    import libero.libero
    from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark

    libero.libero._assets_path_cache = work.settings.root
    condition = work.sequences[0].condition
    fixtures = tasks.by_name()[condition["task"]].fixtures()

    class Adapter(LIBEROBenchmark):
        def make_obs(self, raw_obs: Any, task: Any) -> Any:
            shown = super().make_obs(raw_obs, task)
            frames = [frame[::-1, ::-1] for frame in shown["images"].values()]
            meter.look(next(moments), frames, lambda: mujoco_state(self._env.env, fixtures))
            return shown

    moments = _moments(work)
    adapter = Adapter(seed=condition["seed"], send_wrist_image=True, send_state=True)
    [task] = [task for task in adapter.get_tasks() if task["task_obj"].name == condition["task"]]
    return adapter, [task | {"episode_idx": each.condition["start"]} for each in work.sequences]


def calvin(work: Work, meter: Meter, folder: Path) -> tuple[Any, list[Any]]:
    import hydra
    from omegaconf import OmegaConf

    from sweepgate.benchmarks.calvin import stock
    from sweepgate.benchmarks.calvin.renderer import choose_renderer
    from sweepgate.benchmarks.calvin.scenes import state_of
    from sweepgate.benchmarks.calvin.starts import start_of
    from sweepgate.benchmarks.calvin.symbols import Condition

    checkout = load_benchmark(work.settings).checkout
    choose_renderer("egl")
    stock.open_oracle(checkout)  # it imports calvin_env from the checkout
    sys.path.append(str(checkout.root / "calvin_models"))
    with hydra.initialize_config_dir(str(checkout.env / "conf"), version_base=None):
        no_colorlog = ["hydra/job_logging=none", "hydra/hydra_logging=none"]
        config = hydra.compose(
            "config_data_collection", ["cameras=static_and_gripper", *no_colorlog]
        )
    (folder / ".hydra").mkdir()  # where the data set keeps this
    OmegaConf.save(config, folder / ".hydra" / "merged_config.yaml")
    # Its generator of sequences needs pyhash, which does not install, and the tasks are given.
    no_sequences: Any = SimpleNamespace(get_sequences=lambda count: [])
    sys.modules["calvin_agent.evaluation.multistep_sequences"] = no_sequences
    from calvin_agent.wrappers.calvin_env_wrapper import CalvinEnvWrapper
    from vla_eval.benchmarks.calvin import benchmark as theirs

    CalvinEnvWrapper.set_egl_device = staticmethod(lambda device: None)  # a probe for NVIDIA
    # Its own hashes the condition otherwise than CALVIN does, which gives other starts.
    theirs._get_env_state_for_initial_condition = lambda given: start_of(Condition(**given))

    class Adapter(theirs.CALVINBenchmark):
        def _process_delta_action(self, action: Any) -> Any:
            self._env.relative_actions = True
            return action["actions"]

        def make_obs(self, raw_obs: Any, task: Any) -> Any:
            shown = super().make_obs(raw_obs, task)
            frames, env = list(shown["images"].values()), self._env.env
            meter.look(next(moments), frames, lambda: state_of(**env.get_state_obs()).flat)
            return shown

    moments = _moments(work)
    adapter = Adapter(str(folder), send_wrist_image=True, send_state=True, ep_len=10**6)
    return adapter, [
        {"initial_condition": each.condition, "eval_sequence": [each.subtasks[0].task]}
        for each in work.sequences
    ]


def _moments(work: Work) -> Iterator[tuple[int, int]]:
    """Its runner makes an observation after the last step too."""
    return ((e, step) for e, rows in enumerate(work.actions) for step in range(len(rows) + 1))


def play(work: Work, meter: Meter) -> None:
    """It draws and sends at every step, so chunks of 8 are its best case for all lengths."""

    async def run(url: str, adapter: Any, tasks: list[Any]) -> None:
        async with Connection(url, timeout=3600) as connection:
            for task, actions in zip(tasks, work.actions, strict=True):
                await SyncEpisodeRunner().run_episode(
                    adapter, task, connection, max_steps=len(actions)
                )

    with server(work) as url, tempfile.TemporaryDirectory() as folder:
        prepare = {"calvin": calvin, "libero": libero}[work.settings.name]
        asyncio.run(run(url, *prepare(work, meter, Path(folder))))

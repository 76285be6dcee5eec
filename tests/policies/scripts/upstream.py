"""Serves a policy by a project's own server code.

    upstream.py SERVER CHECKOUT PORT POLICY WEIGHTS OPTIONS

The policy reads `image`, `state` and `instruction`, and each wrapper takes them from where that
project's models do.
"""

import dataclasses
import importlib
import json
import sys
import types
from pathlib import Path

import numpy as np

from sweepgate.base.sources import import_object

LANGUAGE = "annotation.human.action.task_description"
ACTION_PARTS = {"pose": slice(0, 6), "gripper": slice(6, 7)}  # not in alphabetical order


def module(name, folder=None, **attributes):
    """Stands in for a package whose `__init__` imports the model's frameworks."""
    made = sys.modules[name] = types.ModuleType(name)
    vars(made).update(attributes, __path__=[str(folder)] if folder else [])


def openpi(policy, root, port):
    sys.path.insert(0, str(root / "packages/openpi-client/src"))
    module("openpi", root / "src/openpi")
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    class Wrapper:
        def infer(self, obs):
            shown = {key: obs[f"observation/{key}"] for key in ("image", "state")}
            return {"actions": policy.act({**shown, "instruction": obs["prompt"]})}

    policy.reset(0)
    WebsocketPolicyServer(Wrapper(), "127.0.0.1", port).serve_forever()


def vla_eval(policy, root, port):
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.model_servers.serve import serve

    class Wrapper(PredictModelServer):
        async def on_episode_start(self, config, ctx):
            print("episode of", config["task"])
            policy.reset(config["seed"])
            await super().on_episode_start(config, ctx)

        def predict(self, obs, ctx):
            shown = {"image": obs["images"]["agentview"], "state": obs["states"]}
            return {"actions": policy.act({**shown, "instruction": obs["task_description"]})}

    serve(Wrapper(chunk_size=50), "127.0.0.1", port)


@dataclasses.dataclass
class ModalityConfig:
    modality_keys: list
    delta_indices: tuple = (0,)

    def model_dump_json(self):
        return json.dumps(dataclasses.asdict(self))


def gr00t_module(root, name):
    module("gr00t")
    module("gr00t.data")
    module("gr00t.eval", root / "gr00t/eval")
    module("gr00t.policy", root / "gr00t/policy")
    module("gr00t.policy.policy", BasePolicy=object)
    module("gr00t.data.utils", to_json_serializable=dataclasses.asdict)
    module("gr00t.data.types", ModalityConfig=ModalityConfig)
    module("gr00t.data.dataset", ModalityConfig=ModalityConfig)
    return importlib.import_module(name)


def only(value, axes):
    for _ in range(axes):
        (value,) = value
    return value


def gr00t(policy, root, port, flat=False):
    class Wrapper:
        def get_modality_config(self):
            names = {"video": ["image"], "state": ["state"], "language": [LANGUAGE]}
            return {k: ModalityConfig(v) for k, v in (names | {"action": [*ACTION_PARTS]}).items()}

        def reset(self, options=None):
            policy.reset(options["seed"])
            return {}

        def get_action(self, observation, options=None):
            o = observation
            shown = {
                "image": only(o["video.image"] if flat else o["video"]["image"], 2),
                "state": only(o["state.state"] if flat else o["state"]["state"], 2),
                "instruction": only(o[LANGUAGE], 1) if flat else only(o["language"][LANGUAGE], 2),
            }
            chunk, prefix = np.atleast_2d(policy.act(shown))[None], "action." if flat else ""
            return {prefix + k: chunk[..., part] for k, part in sorted(ACTION_PARTS.items())}, {}

    server = gr00t_module(root, "gr00t.policy.server_client").PolicyServer
    server(Wrapper(), host="127.0.0.1", port=port).run()


def gr00t_n15(policy, root, port):
    def get_modality_config():
        names = {"video": ["video.image"], "state": ["state.state"], "language": [LANGUAGE]}
        names["action"] = [f"action.{name}" for name in ACTION_PARTS]
        return {key: ModalityConfig(value) for key, value in names.items()}

    def get_action(observation):
        keys = {"image": "video.image", "state": "state.state", "instruction": LANGUAGE}
        chunk = np.atleast_2d(policy.act({k: only(observation[v], 1) for k, v in keys.items()}))
        return {"action.gripper": chunk[:, 6], "action.pose": chunk[:, :6]}

    policy.reset(0)
    server = gr00t_module(root, "gr00t.eval.service").BaseInferenceServer("127.0.0.1", port)
    server.register_endpoint("get_action", get_action)
    server.register_endpoint("get_modality_config", get_modality_config, requires_input=False)
    server.run()


SERVERS = {
    "openpi": openpi,
    "vla-eval": vla_eval,
    "gr00t-n1.5": gr00t_n15,
    "gr00t-n1.6": gr00t,
    "gr00t-n1.7": lambda *args: gr00t(*args, flat=True),  # as behind its simulation wrapper
}

if __name__ == "__main__":
    name, checkout, port, reference, weights, options = sys.argv[1:]
    loaded = import_object(reference, "policy")(Path(weights), **json.loads(options))
    SERVERS[name](loaded, Path(checkout), int(port))

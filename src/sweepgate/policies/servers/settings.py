"""What a checkpoint says about its server: `policy`, `serve` and `options`."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, ValidationError

from sweepgate.base.environment import expand
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import PACKAGE_SCHEME
from sweepgate.base.model import Strict
from sweepgate.campaign.model import Checkpoint, Count
from sweepgate.contracts.model import Contract

LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")


class Options(Strict):
    connections: Count = 1
    """How many episodes may use a running server at once. It has one model for all its clients,
    and no protocol tells whether that model keeps state, so only the user can allow more."""
    version: str | int | None = None
    """The user's word for the model in a server that sweepgate cannot check. Stored episodes are
    used again while it stays the same."""


class VlaEvalOptions(Options):
    task: dict[str, JsonValue] = Field(default_factory=dict)
    """Added to the `task` of `episode_start`, where some servers look for `suite`."""


class Gr00tOptions(Options):
    arrays: Literal["npy", "msgpack_numpy"] | None = None
    """The array encoding. Default: the one that goes with the server's modality config."""


@dataclass(frozen=True)
class Scheme:
    module: str  # imported when a policy opens, so that other jobs load no networking library
    port: int  # upstream's default
    options: type[Options]


SCHEMES = {
    "openpi": Scheme("openpi", 8000, Options),
    "vla-eval": Scheme("vla_eval", 8000, VlaEvalOptions),
    "gr00t": Scheme("gr00t", 5555, Gr00tOptions),
}


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int  # with a `command`, each job replaces it by a free one
    command: tuple[str, ...]  # empty if the server is already running
    options: Options
    contract: Contract  # for the names of the instruction and of an action's parts

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_server(checkpoint: Checkpoint, key: str) -> Server | None:
    """The checkpoint's server, or None if its policy is code. `key` leads the key in messages."""
    scheme, separator, _ = checkpoint.policy.lower().partition("://")
    if not separator or checkpoint.policy.startswith(PACKAGE_SCHEME):
        if checkpoint.serve:
            raise SweepgateError(
                f"{key}serve: it starts a server, so `policy` has to name the protocol: "
                + ", ".join(f"{name}://" for name in SCHEMES)
            )
        return None
    if scheme not in SCHEMES:
        raise SweepgateError(f"{key}policy: no protocol '{scheme}'; {nearest(scheme, SCHEMES)}")
    if checkpoint.python is not None:
        raise SweepgateError(
            f"{key}python: a server has its own interpreter; remove the key, "
            "and name the interpreter in `serve` if the job is to start the server"
        )
    host, port = _address(checkpoint, scheme, key)
    if checkpoint.serve:
        _check_command(checkpoint.serve, host, checkpoint.weights, key)
    options = _options(checkpoint, SCHEMES[scheme].options, key)
    contract = checkpoint.contract or Contract()
    return Server(scheme, host, port, tuple(expand(checkpoint.serve or ())), options, contract)


def _address(checkpoint: Checkpoint, scheme: str, key: str) -> tuple[str, int]:
    text = checkpoint.policy
    wrong = SweepgateError(
        f"{key}policy: '{text}' should read {scheme}://host:port, or {scheme}:// with `serve`"
    )
    try:
        url = urlsplit(text.replace(":{port}", "") if checkpoint.serve else text)
        host, port = url.hostname or ("localhost" if checkpoint.serve else None), url.port
    except ValueError as error:
        raise wrong from error
    if not host or url.path.strip("/") or url.query or url.fragment or url.username:
        raise wrong
    return host, SCHEMES[scheme].port if port is None else port


def _check_command(command: list[str], host: str, weights: str | None, key: str) -> None:
    if host not in LOCAL_HOSTS:
        raise SweepgateError(
            f"{key}policy: `serve` starts the server on the job's own machine, not on {host}; "
            "leave the host out"
        )
    if not any("{port}" in word for word in command):
        raise SweepgateError(
            f'{key}serve: no word holds "{{port}}", so jobs that share a machine would share '
            'a port; pass it to the server, as in [..., --port, "{port}"]'
        )
    if not weights and any("{weights}" in word for word in command):
        raise SweepgateError(f"{key}serve: it uses {{weights}}, and the checkpoint has no weights")


def _options(checkpoint: Checkpoint, model: type[Options], key: str) -> Options:
    for name in checkpoint.options.keys() - model.model_fields.keys():
        raise SweepgateError(
            f"{key}options.{name}: options do not reach a server's model, so put this in the "
            f"server's command; or {nearest(name, model.model_fields)}"
        )
    try:
        return model.model_validate(expand(checkpoint.options))
    except ValidationError as error:
        first = error.errors()[0]
        raise SweepgateError(f"{key}options.{first['loc'][0]}: {first['msg']}") from error

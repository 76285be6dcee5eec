"""`benchmark.options`: what published harnesses differ in."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.model import Strict
from sweepgate.campaign.model import Seed


class Options(Strict):
    seed: Seed = 0
    """It places the fixtures, which the stored starts leave out. OpenVLA uses 0, openpi 7."""
    textures: Literal["native", "linear"] = "native"
    """`linear` draws them as MuJoCo did up to 3.3.2."""


def read_options(given: Mapping[str, Any]) -> Options:
    for key in given.keys() - Options.model_fields.keys():
        raise SweepgateError(
            f"benchmark.options: '{key}' is unknown; {nearest(key, Options.model_fields)}"
        )
    try:
        return Options(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SweepgateError(
            f"benchmark.options.{fault['loc'][0]} is {fault['input']!r}: {fault['msg']}"
        ) from error

"""`benchmark.options`: what published harnesses differ in."""

from typing import Literal

from sweepgate.base.model import Strict
from sweepgate.campaign.model import Seed


class Options(Strict):
    seed: Seed = 0
    """It places the fixtures, which the stored starts leave out. OpenVLA uses 0, openpi 7."""
    textures: Literal["native", "linear"] = "native"
    """`linear` draws them as MuJoCo did up to 3.3.2."""

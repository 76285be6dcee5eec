"""What a built-in loader tells of a checkpoint before any job starts."""

import zipfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import Camera, shape_of

Facts = dict[str, Any]  # as JSON could hold them; they are kept for when the weights are gone
Fields = dict[str, Any]  # as a campaign file would hold them

MAX_DESCRIPTION_BYTES = 50_000_000


class Loader(ABC):
    """Its model is loaded by `adapters/<name>_checkpoint.py`, in the model's own environment, and
    its authors' harness is run there by `harnesses/<name>_harness.py`.

    Attributes:
        name: As `policy` gives it.
        package: What the model's environment has to have.
        kind: What its weights are, in words.
        harness: What its authors call theirs.
    """

    name: str
    package: str
    kind: str
    harness: str

    @property
    def reference(self) -> str:
        return f"package://sweepgate/policies/adapters/{self.name}_checkpoint.py:load"

    @property
    def harness_script(self) -> Path:
        return Path(__file__).parents[1] / "harnesses" / f"{self.name}_harness.py"

    def facts(self, weights: Path) -> Facts:
        """Raises `SweepgateError` for weights of another kind, and for damaged ones."""
        if not self.claims(weights):
            raise SweepgateError(f"{weights} is not {self.kind}, which `policy: {self.name}` loads")
        try:
            return self.read(weights)
        except SweepgateError:
            raise
        except Exception as error:  # a damaged file may raise anything
            cause = describe(error)
            raise SweepgateError(f"{weights} cannot be read as {self.kind}: {cause}") from error

    @abstractmethod
    def claims(self, weights: Path) -> bool:
        """Whether the weights look like its own."""

    @abstractmethod
    def read(self, weights: Path) -> Facts:
        """What the checkpoint says of itself. It runs no code that the checkpoint names."""

    @abstractmethod
    def benchmark(self, facts: Facts) -> Fields | None:
        """The campaign's `benchmark`, if the checkpoint tells what it is for."""

    def scene(self, facts: Facts, settings: BenchmarkSettings) -> Fields:
        """The `benchmark.options` of its authors' harness."""
        return {}

    def options(self, facts: Facts, settings: BenchmarkSettings) -> Fields:
        """The defaults of the checkpoint's `options`."""
        return {}

    @abstractmethod
    def contract(self, facts: Facts, benchmark: Benchmark) -> Fields:
        """As much of it as the checkpoint tells."""

    def inputs(self, facts: Facts) -> dict[str, bool]:
        """The keys that the model reads, if they are known, and whether it needs each."""
        return {}

    @abstractmethod
    def request(self, facts: Facts, benchmark: Benchmark, first: Sequence) -> Fields:
        """What its harness must be told to play that sequence's task.

        Raises `SweepgateError` if the harness has no such benchmark.
        """


def drawn_at(camera: Camera, height: int, width: int) -> Fields:
    """Rendered at that size where the camera can, since a resize is not what training saw."""
    if (height, width) == shape_of(camera.size):
        return {}
    size = height if height == width else [height, width]
    return {"render" if camera.can_draw((height, width)) else "size": size}


def members(archive: Path) -> list[str]:
    """None, of anything but a zip file."""
    if not (archive.is_file() and zipfile.is_zipfile(archive)):
        return []
    with zipfile.ZipFile(archive) as opened:
        return opened.namelist()


def member(archive: Path, name: str) -> bytes:
    with zipfile.ZipFile(archive) as opened:
        if opened.getinfo(name).file_size > MAX_DESCRIPTION_BYTES:
            raise ValueError(f"its {name} is past the limit of {MAX_DESCRIPTION_BYTES:,} bytes")
        return opened.read(name)

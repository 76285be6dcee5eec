"""A run, and where its files are."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.model import Strict
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.weights import resolve_weights
from sweepgate.rollout.variants import check_diagnostics
from sweepgate.run.keys import Keys, benchmark_key, campaign_keys, checkpoint_keys

RESULTS = Path("results")
RUNS = ".runs"
DIGEST_CACHE = ".digests"


class Run(Strict):
    """The campaign as it stood when the workflow started.

    Jobs read this and not the campaign file, which the user may edit while they wait in the queue.
    """

    id: str  # later runs sort after earlier ones
    campaign: Campaign
    keys: Keys
    results: Path

    @classmethod
    def new(cls, campaign: Campaign, root: Path = RESULTS) -> "Run":
        results, benchmark = root / campaign.campaign, load_benchmark(campaign.benchmark)
        check_diagnostics(campaign, benchmark)
        campaign = resolve_weights(campaign)
        keys = campaign_keys(campaign, benchmark, results / DIGEST_CACHE)
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + secrets.token_hex(2)
        return cls(id=name, campaign=campaign, keys=keys, results=results)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        """From its own folder, `<results>/.runs/<id>`."""
        run = cls.model_validate_json((folder / "run.json").read_bytes())
        return run.model_copy(update={"results": folder.parents[1]})

    def save(self) -> None:
        write_text(self.folder / "run.json", self.model_dump_json())

    @property
    def folder(self) -> Path:
        """Scratch files of this run alone. No result is kept here."""
        return self.results / RUNS / self.id

    @property
    def logs(self) -> Path:
        return self.results / "logs" / self.id

    @property
    def identity(self) -> str:
        """Equal for two runs that would write the same tables."""
        return digest_of(self.campaign.model_dump(mode="json"), self.keys.model_dump())

    def check_unchanged(self, checkpoint: str, benchmark: Benchmark) -> None:
        """Refuse to file results under the key of weights or code that have since changed."""
        planned = self.keys.checkpoints[checkpoint]
        if benchmark_key(benchmark) != self.keys.benchmark:
            raise SweepgateError(
                f"the simulator here ({dict(benchmark.identity())}) is not the one that the run "
                "was planned with; install the same versions on every node"
            )
        cache = self.results / DIGEST_CACHE
        found = checkpoint_keys(self.campaign, checkpoint, benchmark, self.keys.benchmark, cache)
        if found.episodes != planned.episodes:
            raise SweepgateError(
                f"the weights or the policy source of {checkpoint} changed after the run began; "
                "run the same command again"
            )

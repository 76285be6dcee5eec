"""Where a run's models and plug-in find their files and variables."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from sweepgate.base.digest_cache import DigestCache
from sweepgate.base.files import path_of
from sweepgate.benchmarks.base import Plugin
from sweepgate.campaign.model import BenchmarkSettings, Checkpoint, Software
from sweepgate.policies.hosting import policy_source
from sweepgate.policies.process import find_program
from sweepgate.run.held import Held
from sweepgate.run.inputs import Places, Present
from sweepgate.run.weights import DIGEST_CACHE


class InputSources:
    def __init__(
        self, run: str, results: Path, variables: Mapping[str, str], software: Software
    ) -> None:
        self._software = software
        self.run, self.results, self._variables = run, results, variables

    @cached_property
    def digests(self) -> DigestCache:
        return DigestCache(self.results / DIGEST_CACHE, "inputs")

    def of_checkpoint(self, checkpoint: Checkpoint) -> Present:
        source, weights = policy_source(checkpoint), checkpoint.weights
        python = checkpoint.python and find_program(checkpoint.python, "python")
        return self._present(
            source and source[0], path_of(weights, "") if weights else None, python
        )

    def of_plugin(self, plugin: Plugin, settings: BenchmarkSettings) -> Present:
        python = None if settings.container else settings.python
        return self._present(plugin.root, None, python and find_program(python, "benchmark.python"))

    def _present(self, source: Path | None, weights: Path | None, python: str | None) -> Present:
        source_text, weights_text = (
            Held(self.results).original(os.path.normpath(path)) if path else None
            for path in (source, weights)
        )
        places = Places(work=str(Path.cwd()), source=source_text, weights=weights_text)
        results = str(self.results.absolute())
        return Present(
            places, python, self._variables, self.digests, results, self.run, self._software
        )

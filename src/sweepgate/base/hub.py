"""Files in a model repository on the Hugging Face Hub, through the Hub's own cache."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sweepgate.base.errors import SweepgateError

SCHEME = "hf://"
ADDRESS = re.compile(
    r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>refs/pr/\d+|[^/]+))?(?:/(?P<path>.*))?"
)
COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Address:
    repo: str
    revision: str | None
    path: str  # inside the repository; it may hold wildcards

    @classmethod
    def parse(cls, text: str, key: str) -> Address:
        match = ADDRESS.fullmatch(text.replace(SCHEME, "", 1))
        if match is None or ".." in text.split("/"):
            raise SweepgateError(
                f"{key}: '{text}' should read {SCHEME}owner/name[@revision][/path]"
            )
        return cls(match["repo"], match["revision"], (match["path"] or "").strip("/"))

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"{SCHEME}{self.repo}{revision}/{self.path}".rstrip("/")

    def pinned(self, key: str) -> Address:
        """At the commit that the revision names now, whose files are then in the cache."""
        return replace(self, revision=self._fetch(key).name)

    def snapshot(self, key: str) -> Path:
        """The repository's folder in the cache. A cached commit needs no network, as in a job."""
        if COMMIT.fullmatch(self.revision or ""):
            with suppress(SweepgateError):
                return self._fetch(key, offline=True)
        return self._fetch(key)

    def _fetch(self, key: str, offline: bool = False) -> Path:
        from huggingface_hub import snapshot_download

        patterns = [self.path, f"{self.path}/*"] if self.path else None
        try:
            folder = snapshot_download(
                self.repo, revision=self.revision, allow_patterns=patterns, local_files_only=offline
            )
        except Exception as error:  # the client raises many kinds, its HTTP library's among them
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise SweepgateError(
                f"{key}: {self} cannot be fetched from the Hugging Face Hub ({cause}). Check the "
                "name and the network; for a private or gated repository, run `hf auth login`"
            ) from error
        return Path(folder)

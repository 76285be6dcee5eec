"""The records of a model or a plug-in: `inputs/<name>/<digest>-<run>/`.

The digest is of all that the campaign says of it. Whenever something else that it used has changed,
the run that notices starts a new folder, and work is keyed by the folder's name.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sweepgate.base.digests import digest_of
from sweepgate.base.files import write_text
from sweepgate.run.inputs import Present, Record

INPUTS = "inputs"
PLUGIN = "_benchmark"  # no checkpoint has such a name
RETIRED = "retired.txt"
CHANGES_SHOWN = 3


@dataclass(frozen=True)
class History:
    folder: Path

    @classmethod
    def newest_first(cls, results: Path, name: str = "*", digest: str = "*") -> list["History"]:
        folders = (results / INPUTS).glob(f"{name}/{digest}-*/")
        return [cls(f) for f in sorted(folders, key=lambda f: f.name.partition("-")[2])[::-1]]

    def records(self) -> list[Record]:
        """In the order written."""
        files = sorted(self.folder.glob("*.json"))
        return [Record.model_validate_json(file.read_bytes()) for file in files]

    def add(self, record: Record) -> None:
        text, number = record.model_dump_json(), len(list(self.folder.glob("*.json")))
        write_text(self.folder / f"{number:05}-{digest_of(text)}.json", text)

    def retire(self, reason: str) -> None:
        """Nothing that is filed under it is used again."""
        write_text(self.folder / RETIRED, reason)

    def objections(self, present: Present) -> Iterator[str]:
        """Why work that is filed under it may no longer hold. None if it does."""
        if (self.folder / RETIRED).exists():
            yield (self.folder / RETIRED).read_text()
            return
        try:
            records = self.records()
        except (OSError, ValueError):
            records = []
        if not records:
            yield "the record of what it used is missing or damaged"
        yield from dict.fromkeys(map(str, [*present.changes(records), *present.edits(records)]))

    def changes_but_for_loss(self, present: Present) -> list[str]:
        """For a model whose weights are gone, and the files beside them too."""
        beside = f"{Path(present.places.weights or '').parent}/"
        changes = present.changes(self.records())
        return list(
            dict.fromkeys(str(c) for c in changes if c.now or not c.name.startswith(beside))
        )


def in_brief(objections: list[str]) -> str:
    more = len(objections) - CHANGES_SHOWN
    return "; ".join(objections[:CHANGES_SHOWN]) + (f"; and {more:,} more" if more > 0 else "")

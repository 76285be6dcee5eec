"""Checkpoints that `--watch` has taken, so that they outlast the trainer's rotation.

Each is hard-linked, or copied from another file system, to `results/.held/<campaign>/files/` and
its own absolute path. What lies beside and above it is linked there too, for its loader to find.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from sweepgate.base.digests import digest_of
from sweepgate.base.files import atomic, path_of, write_text
from sweepgate.base.model import Strict
from sweepgate.campaign.readiness import SCRATCH
from sweepgate.run.places import names_of, place_of

LEVELS = 4  # of the folders above a checkpoint, in which a loader may look

Listing = dict[str, tuple[int, int]]  # by path within the weights: size, and time written


class Taken(Strict):
    weights: str  # as the campaign names them
    files: Listing | None  # once it is whole


class Held:
    def __init__(self, results: Path) -> None:
        top = results.absolute().parents[place_of(results).count("/")]
        self.folder = top / ".held" / "+".join(names_of(results))
        self._root = f"{self.folder}/files"

    def mirror(self, path: str | Path) -> Path:
        return Path(self._root + os.path.normpath(path))

    def original(self, name: str) -> str:
        """Any other text stays as it is."""
        return name.removeprefix(self._root) if name.startswith(f"{self._root}/") else name

    def path(self, weights: str) -> Path:
        return self.mirror(path_of(weights, "weights"))

    def taken(self) -> dict[str, Listing]:
        """Those that were whole, though they may have been released since."""
        return {note.weights: note.files for note in self._notes() if note.files is not None}

    def begun(self) -> list[str]:
        return [note.weights for note in self._notes() if note.files is None]

    def _notes(self) -> Iterator[Taken]:
        for note in self.folder.glob("*.json"):
            with suppress(OSError, ValidationError):
                yield Taken.model_validate_json(note.read_bytes())

    def usable(self) -> dict[str, Path]:
        """Those that are held, unless the trainer has written others in their place."""
        return {
            weights: self.path(weights)
            for weights, files in self.taken().items()
            if listing(self.path(weights)) == files and is_part(weights, files)
        }

    def take(self, weights: str, before: Listing | None) -> Listing:
        """Catch up with its files, and list them. One is copied only if it is as `before`."""
        source, target = path_of(weights, "weights"), self.path(weights)
        files = listing(source)
        if before is None:
            write_text(self._note(weights), Taken(weights=weights, files=None).model_dump_json())
        self._link_surroundings(Path(os.path.normpath(source)))
        if target.is_symlink():
            target.unlink()
        held = listing(target)
        for name in (name for name in files if files[name] != held.get(name)):
            _link_or_copy(source / name, target / name, files[name] == (before or {}).get(name))
        for name in held.keys() - files.keys():  # or else the rotation has begun
            if files and (held[name] in files.values() or SCRATCH.search(name)):
                (target / name).unlink()
        return files

    def mark_whole(self, weights: str, files: Listing) -> None:
        write_text(self._note(weights), Taken(weights=weights, files=files).model_dump_json())

    def release(self, weights: str, even_if_free: bool) -> None:
        """A hard link takes no room for as long as the trainer has the file too."""
        source, target = path_of(weights, "weights"), self.path(weights)
        with suppress(OSError):
            files = listing(target)
            if not even_if_free and all((source / n).samefile(target / n) for n in files):
                return
        if target.is_dir():
            shutil.rmtree(target, ignore_errors=True)
        else:
            target.unlink(missing_ok=True)

    def drop(self, weights: str) -> None:
        self.release(weights, even_if_free=True)
        self._note(weights).unlink(missing_ok=True)

    def _note(self, weights: str) -> Path:
        return self.folder / f"{digest_of(weights)}.json"

    def _link_surroundings(self, source: Path) -> None:
        for folder in reversed(source.parents):
            if (own := self.mirror(folder)).is_symlink():  # nothing may be written through one
                own.unlink()
            own.mkdir(parents=True, exist_ok=True)
        for inner in [source, *source.parents][: min(LEVELS, len(source.parents))]:
            for other in _beside(inner):
                with suppress(OSError):
                    if other.name.startswith(f"{source.stem}.") and other.is_file():
                        self.mirror(other).unlink(missing_ok=True)
                        shutil.copy2(other, self.mirror(other))  # it is rotated with the weights
                    else:
                        self.mirror(other).symlink_to(other)


def _link_or_copy(source: Path, target: Path, at_rest: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        if at_rest:
            with suppress(FileNotFoundError), atomic(target) as scratch:
                shutil.copy2(source, scratch)


def _beside(path: Path) -> Iterator[Path]:
    """But for the other checkpoints, and what belongs to them."""
    kind, stem = (re.sub(r"\d+", "0", text) for text in (path.name, f"{path.stem}."))
    with suppress(OSError):
        for other in path.parent.iterdir():
            alike = re.sub(r"\d+", "0", other.name)
            if alike != kind and (
                other.name.startswith(f"{path.stem}.") or not alike.startswith(stem)
            ):
                yield other


def listing(path: Path) -> Listing:
    walk = os.walk(path, followlinks=True)
    files = [Path(folder, name) for folder, _, names in walk for name in names]
    found = {}
    for file in files or [path] * path.is_file():
        with suppress(OSError):
            facts = file.stat()
            found[str(file.relative_to(path))] = facts.st_size, facts.st_mtime_ns
    return found


def is_part(weights: str, files: Listing) -> bool:
    """Whether all that the trainer still has of them is among these files."""
    return listing(path_of(weights, "weights")).items() <= files.items()

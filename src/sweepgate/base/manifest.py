"""`manifest.json`: what was run, on what, and the digest of every result."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_file, digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.tables import FORMAT_VERSION, READABLE

MANIFEST = "manifest.json"
OUT_OF_DATE = "out-of-date"  # the folder of the last tables, until a run has written new ones
Manifest = dict[str, Any]


def write_manifest(folder: Path, manifest: Manifest, files: Iterable[Path]) -> None:
    digests = {file.relative_to(folder).as_posix(): digest_file(file) for file in sorted(files)}
    save_manifest(folder, {"format_version": FORMAT_VERSION, **manifest, "files": digests})


def save_manifest(folder: Path, manifest: Manifest) -> None:
    whole = json.loads(json.dumps(manifest))  # as it will be read
    write_text(folder / MANIFEST, json.dumps({**whole, "digest": digest_of(whole)}, indent=1))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        sound = manifest.pop("digest") == digest_of(manifest)
    except FileNotFoundError:
        if (folder / OUT_OF_DATE).is_dir():
            raise SweepgateError(
                f"the tables of {folder} are out of date: the campaign has changed, and no run has "
                f"finished since. The last ones are in {folder / OUT_OF_DATE}"
            ) from None
        raise SweepgateError(f"{path} does not exist: is this a finished campaign?") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        sound = False
    if not sound:
        raise SweepgateError(f"{path} has changed since it was written")
    if manifest["format_version"] not in READABLE:
        raise SweepgateError(
            f"{path} has format version {manifest['format_version']}, "
            f"and this sweepgate reads 1 to {FORMAT_VERSION}"
        )
    return manifest


def last_manifest(folder: Path) -> Manifest:
    """Empty if the folder has no sound one."""
    try:
        return read_manifest(folder)
    except SweepgateError:
        return {}


def is_current(folder: Path, manifest: Manifest, identity: str) -> bool:
    """The tables are whole, and those that a run of this identity would write."""
    return manifest.get("identity") == identity and not any(damaged_files(folder, manifest))


def label_of(manifest: Manifest) -> str:
    """Of its one benchmark."""
    return str(manifest["benchmark"].get("label") or manifest["campaign"]["benchmark"]["name"])


def damaged_files(folder: Path, manifest: Manifest) -> Iterator[str]:
    for name, digest in manifest["files"].items():
        if not (folder / name).is_file():
            yield f"{folder / name} is missing"
        elif digest_file(folder / name) != digest:
            yield f"{folder / name} has changed since it was written"

"""The manifest's videos: inside the page while they fit, and linked after that."""

import base64
from dataclasses import dataclass

from sweepgate.report.page.sources import Row, Sources, grouped

EMBEDDED_BYTES = 6_000_000  # a third more as text, and the page still passes a mail server
SHOWN = 6
FAILED = ("failure", "error")
EPISODE = ("checkpoint", "seed", "suite", "sequence", "variant", "outcome")


@dataclass(frozen=True)
class Videos:
    """Each is the manifest's entry and its `source`: a data URI, or None if it did not fit."""

    shown: list[Row]
    folded: list[Row]


def gather(sources: Sources, room: int) -> Videos:
    """The episodes that did not succeed come first, and only they are shown unfolded."""
    # Smoke may have filmed an episode that the sweep then played in the same way.
    episodes = [same[0] for same in grouped(sources.manifest["videos"], *EPISODE).values()]
    videos = []
    for video in sorted(episodes, key=lambda v: v["outcome"] not in FAILED):
        path, source = sources.folder / video["path"], None
        if (size := path.stat().st_size) <= room:
            room -= size
            source = "data:video/mp4;base64," + base64.b64encode(path.read_bytes()).decode()
        videos.append(video | {"source": source})
    shown = min(sum(video["outcome"] in FAILED for video in videos), SHOWN)
    return Videos(videos[:shown], videos[shown:])

"""The manifest's videos: inside the page while they fit, and linked after that."""

import base64
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sweepgate.report.page.sources import Row, Sources, grouped
from sweepgate.rollout.pictures import thumbnail

EMBEDDED_BYTES = 6_000_000  # a third more as text, and the page still passes a mail server
SHOWN = 6
POSTERS, POSTER_SIDE = 24, 640
FAILED = ("failure", "error")
EPISODE = ("checkpoint", "seed", "suite", "sequence", "variant", "outcome")


@dataclass(frozen=True)
class Videos:
    """Each is the manifest's entry with its `clips`: the episode's, and perhaps the teacher's.

    A clip has a `path`, a `poster`, and a `source`: a data URI, or None if it did not fit.
    """

    shown: list[Row]
    folded: list[Row]


def gather(sources: Sources, room: int) -> Videos:
    """The episodes that did not succeed come first, and only they are shown unfolded."""
    # Smoke may have filmed an episode that the sweep then played in the same way.
    episodes = [same[0] for same in grouped(sources.manifest["videos"], *EPISODE).values()]
    videos: list[Row] = []
    for video in sorted(episodes, key=lambda v: v["outcome"] not in FAILED):
        clips = []
        for name in filter(None, [video["path"], video.get("teacher")]):
            path, source, few = sources.folder / name, None, len(videos) < POSTERS
            if few and (size := path.stat().st_size) <= room:
                room -= size
                source = "data:video/mp4;base64," + base64.b64encode(path.read_bytes()).decode()
            clips.append({"path": name, "source": source, "poster": source and _poster(path)})
        videos.append(video | {"clips": clips, "count": len(clips)})
    shown = min(sum(video["outcome"] in FAILED for video in videos), SHOWN)
    return Videos(videos[:shown], videos[shown:])


def _poster(path: Path) -> str:
    """The last frame, which shows how the episode ended."""
    import imageio_ffmpeg

    frames = imageio_ffmpeg.read_frames(str(path))
    width, height = next(frames)["size"]
    last = np.frombuffer(deque(frames, 1)[0], np.uint8).reshape(height, width, 3)
    return f"data:image/jpeg;base64,{thumbnail(last, POSTER_SIDE)}"

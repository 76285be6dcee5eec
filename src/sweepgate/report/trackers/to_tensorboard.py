"""A TensorBoard run for each series, written anew each time, since a score may have changed."""

import io
import sys
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from sweepgate.base.manifest import read_manifest
from sweepgate.report.trackers.points import Point, points_of, title_of

SUFFIX = ".sweepgate"  # of our event files


def main(results: Path) -> None:
    manifest = read_manifest(results)
    logdir = manifest["campaign"]["trackers"]["tensorboard"]["logdir"]
    root = (
        Path(logdir, f"sweepgate-{title_of(results)}").expanduser()
        if logdir
        else results / "tensorboard"
    )
    old = list(root.glob(f"*/events.out.tfevents.*{SUFFIX}"))
    for series, points in points_of(results, manifest).items():
        writer = EventFileWriter(str(root / series), filename_suffix=SUFFIX)
        for point in points:
            for summary in _summaries(point):
                writer.add_event(Event(wall_time=time.time(), step=point.step, summary=summary))
        writer.close()
    for file in old:
        file.unlink()


def _summaries(point: Point) -> Iterator[Summary]:
    yield Summary(value=[Summary.Value(tag=t, simple_value=v) for t, v in point.scalars.items()])
    lines = [point.checkpoint, *(f"{gate}: {verdict}" for gate, verdict in point.verdicts.items())]
    lines += [f"\n{each.gate}: {each.message}" for each in point.findings]
    yield text_pb("gates/verdicts", textwrap.indent("\n".join(lines), "    "))  # not as Markdown
    for number, video in enumerate(point.videos):
        yield Summary(value=[Summary.Value(tag=f"failures/{number}", image=_animation(video))])


def _animation(video: Path) -> Summary.Image:
    """TensorBoard plays no other video than a GIF."""
    reader = imageio_ffmpeg.read_frames(str(video))
    facts, data = next(reader), io.BytesIO()
    first, *rest = (Image.frombytes("RGB", facts["size"], frame) for frame in reader)
    first.save(data, "GIF", save_all=True, append_images=rest, duration=1000 / facts["fps"], loop=0)
    return Summary.Image(
        height=first.height, width=first.width, colorspace=3, encoded_image_string=data.getvalue()
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

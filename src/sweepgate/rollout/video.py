"""A video of an episode, made from its stored actions without the model."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import atomic
from sweepgate.benchmarks.base import Benchmark, Sequence, Simulator, Subtask
from sweepgate.contracts.images import Turn
from sweepgate.contracts.native import Array, Chunk, Conventions
from sweepgate.contracts.resolve import Resolution
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.pictures import PANEL, compose, served_images
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner

logger = logging.getLogger(__name__)

FOLDER = "videos"
MAX_FRAMES = 24  # of a video that nobody asked for: drawing is most of its cost
STEPS_PER_SECOND = 20  # about real time on every benchmark
MIN_FPS = 4
DIVERGED = "this replay differs from the stored trace"


@dataclass(frozen=True)
class PlayedEpisode:
    """An episode as it was played."""

    checkpoint: str
    seed: int
    sequence: Sequence
    rollouts: tuple[Rollout, ...]
    variant: str = "nominal"

    @property
    def name(self) -> str:
        parts = self.checkpoint, self.sequence.suite, self.sequence.index, f"seed{self.seed}"
        return re.sub("[:/]", "-", "-".join(map(str, parts)))


class _Filming(Playback):
    """Plays an episode back, and draws at the chosen queries."""

    def __init__(
        self, played: PlayedEpisode, resolution: Resolution, conventions: Conventions, frames: int
    ) -> None:
        super().__init__(rollout.chunks for rollout in played.rollouts)
        self._resolution, self._conventions = resolution, conventions
        self.camera = next(iter([*conventions.default_cameras, *conventions.cameras]))
        self._queries = sum(len(rollout.chunks) for rollout in played.rollouts)
        self._chosen = set(np.linspace(0, self._queries - 1, frames - 1).round().astype(int))
        self._query = self._subtask = self._step = 0
        self._served: dict[str, Array] = {}
        self.shots: list[tuple[int, int, dict[str, Array]]] = []  # subtask, step, pictures

    def begin(self, index: int, subtask: Subtask) -> None:
        super().begin(index, subtask)
        self._subtask, self._step = index, 0

    def chunk(self, simulator: Simulator) -> Chunk | None:
        chunk = super().chunk(simulator)
        if chunk is not None:
            if self._query in self._chosen:
                self.shoot(simulator, queried=True)
            self._query += 1
            self._step += len(chunk.actions)
        return chunk

    def shoot(self, simulator: Simulator, queried: bool) -> None:
        """Without a query, the policy's side keeps what it saw last."""
        native, camera = simulator.observe(), self._conventions.cameras[self.camera]
        if queried or not self.shots:
            images = served_images(self._resolution, self._conventions, native)
            self._served = {f"policy: {key}": image for key, image in images.items()}
        scene = Turn(camera.upright)(camera.frame(native))
        self.shots.append((self._subtask, self._step, {"scene": scene, **self._served}))


def film(
    runner: Runner,
    resolution: Resolution,
    played: PlayedEpisode,
    path: Path,
    frames: int = MAX_FRAMES,
) -> bool:
    """Write the video, and tell whether the replay gave the stored trace."""
    import imageio_ffmpeg

    if not runner.benchmark.conventions.cameras:
        raise SweepgateError(f"{runner.benchmark.settings.name} has no camera to make a video with")
    actor = _Filming(played, resolution, runner.benchmark.conventions, frames)
    # A camera draws one size. Where the policy reads the scene's camera, its size stands.
    camera = runner.benchmark.conventions.cameras[actor.camera]
    cameras = {actor.camera: PANEL if camera.can_draw(PANEL) else camera.size}
    runner.view = replace(resolution.view, cameras={**cameras, **resolution.view.cameras})
    counted = runner.rollouts  # a video is no evaluation
    sequence = replace(played.sequence, subtasks=played.sequence.subtasks[: len(played.rollouts)])
    replayed = runner.episode(sequence, actor, max(rollout.steps for rollout in played.rollouts))
    runner.rollouts = counted
    if replayed[-1].error:
        raise SweepgateError(f"{played.name} could not be replayed: {replayed[-1].error}")
    actor.shoot(runner.simulator, queried=False)
    same = all(
        ours.trace_digest == stored.trace_digest or stored.outcome == "error"
        for ours, stored in zip(replayed, played.rollouts, strict=False)
    )
    pictures = []
    for subtask, step, panels in actor.shots:
        rollout = played.rollouts[subtask]
        status = f"{played.name}, step {step} of {rollout.steps}" if same else DIVERGED
        pictures.append(compose(panels, rollout.subtask.instruction, rollout.outcome, status))
    steps = sum(rollout.steps for rollout in played.rollouts)
    fps = min(max(STEPS_PER_SECOND * len(pictures) // (steps + 1), MIN_FPS), STEPS_PER_SECOND)
    options = ["-f", "mp4", "-movflags", "+faststart", "-preset", "veryfast", "-threads", "1"]
    with atomic(path.absolute()) as scratch:
        writer = imageio_ffmpeg.write_frames(
            str(scratch),
            pictures[0].size,
            fps=fps,
            codec="libx264",
            quality=6,
            output_params=options,
        )
        writer.send(None)
        for picture in pictures + pictures[-1:] * (fps - 1):  # the end stays for a second
            writer.send(picture.tobytes())
        writer.close()
        if not scratch.stat().st_size:
            raise SweepgateError(f"ffmpeg wrote nothing to {path}")
    return same


def entry_of(resolution: Resolution, played: PlayedEpisode, kind: str) -> dict[str, Any]:
    """The video as the report lists it. Its path depends on all that it shows."""
    last = played.rollouts[-1]
    shown = [(r.subtask.instruction, r.trace_digest) for r in played.rollouts]
    key = digest_of(shown, played.variant, resolution.transforms, dict(resolution.view.cameras))
    return {
        "path": f"{FOLDER}/{kind}-{played.name}-{key[:8]}.mp4",
        "checkpoint": played.checkpoint,
        "seed": played.seed,
        "suite": played.sequence.suite,
        "sequence": played.sequence.index,
        "variant": played.variant,
        "task": last.subtask.task,
        "instruction": last.subtask.instruction,
        "outcome": last.outcome,
    }


def can_film(benchmark: Benchmark) -> bool:
    """It has a camera, and the campaign does not ask that nothing be rendered."""
    return bool(benchmark.conventions.cameras) and benchmark.settings.cameras != []


def publish(
    runner: Runner, resolution: Resolution, played: PlayedEpisode, results: Path, kind: str
) -> dict[str, Any] | None:
    """The entry of a video under `results`, made unless it is there; None if it cannot be made."""
    if not can_film(runner.benchmark):
        return None
    entry = entry_of(resolution, played, kind)
    if not (results / entry["path"]).exists():
        try:
            film(runner, resolution, played, results / entry["path"])
        except Exception:
            logger.warning("No video of %s could be made", played.name, exc_info=True)
            runner.close()
            return None
    return entry

"""How a node simulates and draws, so that two nodes can be compared."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sweepgate.contracts.native import Array, View
from sweepgate.rollout.frame_watch import beyond_noise
from sweepgate.rollout.replay import replay
from sweepgate.rollout.runner import Runner

PROBE_STEPS = 10
THUMBNAIL = 16  # pixels a side: averaging hides how two GPUs antialias an edge
# In free motion CPU models differ by rounding, and other physics by millimetres.
STATE_TOLERANCE = 1e-4
# Mean grey levels. GPUs and drivers differ by 1 or 2; another renderer or texture by 20 or more.
FRAME_TOLERANCE = 6.0


@dataclass(frozen=True)
class Fingerprint:
    node: str
    hardware: dict[str, str | None]
    renderer: str | None
    versions: dict[str, str]
    state: list[float]
    frames: dict[str, list[int]]


@dataclass(frozen=True)
class Difference:
    state: float
    frames: float
    refusals: list[str]


def node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or platform.node()


def take_fingerprint(runner: Runner, view: View) -> Fingerprint:
    benchmark = runner.benchmark
    sequence = benchmark.sequences()[0]
    runner.view = view
    runner.go_to(sequence)
    trace = replay(runner, None, sequence.subtasks[0], runner.probe(PROBE_STEPS))
    observation = runner.simulator.observe()
    frames = {}
    for camera in view.cameras:
        frame = Image.fromarray(benchmark.conventions.cameras[camera].frame(observation))
        small = frame.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
        frames[camera] = np.asarray(small).ravel().tolist()
    return Fingerprint(
        node_name(),
        _hardware(),
        runner.simulator.renderer,
        dict(benchmark.identity()),
        trace.states[-1].tolist(),
        frames,
    )


def frozen_cameras(runner: Runner, view: View) -> list[str]:
    """Those that see the arm, and show no change while it moves."""
    conventions, sequence = runner.benchmark.conventions, runner.benchmark.sequences()[0]

    def look() -> dict[str, Array]:
        observation = runner.simulator.observe()
        names = filter(conventions.sees_arm, view.cameras)
        return {name: conventions.cameras[name].frame(observation) for name in names}

    runner.go_to(sequence)
    before = look()
    replay(runner, None, sequence.subtasks[0], runner.probe(PROBE_STEPS))
    return [name for name, frame in look().items() if not beyond_noise(frame, before[name]).any()]


def compare(found: Fingerprint, reference: Fingerprint) -> Difference:
    state = float(np.abs(np.subtract(found.state, reference.state)).max(initial=0))
    gaps = [np.abs(np.subtract(found.frames[c], f)).mean() for c, f in reference.frames.items()]
    frames = float(max(gaps, default=0))
    refusals = []
    if found.versions != reference.versions:
        refusals.append(f"it has {found.versions}, not {reference.versions}")
    if not state <= STATE_TOLERANCE:
        refusals.append(f"its reference trace is off by {state:.3g} after {PROBE_STEPS} steps")
    if frames > FRAME_TOLERANCE:
        refusals.append(
            f"its reference frame is off by {frames:.1f} grey levels "
            f"(renderer {found.renderer} against {reference.renderer})"
        )
    return Difference(state, frames, refusals)


def processors() -> dict[str, str | None]:
    gpus = sorted(Path("/proc/driver/nvidia/gpus").glob("*/information"))
    return {
        "cpu": _field(Path("/proc/cpuinfo"), "model name") or platform.machine(),
        "gpu": _field(gpus[0], "Model") if gpus else None,
    }


def _hardware() -> dict[str, str | None]:
    return {
        **processors(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }


def _field(path: Path, name: str) -> str | None:
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), None)

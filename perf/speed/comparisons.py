"""The rows that compare sweepgate with the stock loop and vla-eval."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from perf.speed.episodes import CHUNK, Work, record, settings_of
from perf.speed.turns import SPAWN, Figures, measure_sides

FLOOR_TARGET = 1.25
CHUNKED, EVERY_STEP = "sweepgate, chunks of 8", "sweepgate, every step"


@dataclass(frozen=True)
class Workload:
    benchmark: str
    cameras: list[str]
    episodes: int
    steps: int  # at most, of each episode
    target: float  # with chunks of 8


WORKLOADS = {
    "calvin": Workload("calvin", ["static", "gripper"], 1, 360, 6),
    "libero": Workload("libero", ["agentview", "robot0_eye_in_hand"], 1, 220, 6),
    "lift": Workload("robosuite", ["agentview", "robot0_eye_in_hand"], 10, 220, 2),
    "calvin-blind": Workload("calvin", [], 10, 360, 1),
    "libero-blind": Workload("libero", [], 3, 220, 3),
    "lift-blind": Workload("robosuite", [], 10, 220, 2),
}


def _side(module: str, *arguments: Any) -> None:
    """Imported in the side's own process, so that no side pays for another's imports."""
    import_module(f"perf.speed.{module}").play(*arguments)


def run(row: Workload, steps: int | None, peer: bool) -> Iterator[str]:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        settings = settings_of(row.benchmark, row.cameras)
        work = pool.submit(record, settings, row.episodes, steps or row.steps).result()
    sides = {"stock": partial(_side, "stock_loops"), CHUNKED: partial(_side, "ours", CHUNK)}
    if row.cameras:
        sides[EVERY_STEP] = partial(_side, "ours", 1)
        if peer:
            sides = {"vla-eval": partial(_side, "peer"), **sides}  # it needs the most to start
    yield from report(row, work, measure_sides(work, sides))


def report(row: Workload, work: Work, figures: dict[str, Figures]) -> Iterator[str]:
    steps, stock = sum(map(len, work.actions[:-1])), figures["stock"]
    yield f"{steps} steps in {row.episodes} episodes"
    for name, side in figures.items():
        yield (
            f"{name}: {side.step * 1e3:.1f} ms a step, {side.episodes / row.episodes:.2f} s an "
            f"episode, start-up {side.start_up:.1f} s, peak {side.peak_mb:.0f} MB"
            + ("" if side is stock else f"; {agreement(work, side, stock)}")
        )
    yield f"floor: {stock.physics * 1e3:.2f} ms of physics, {stock.drawing * 1e3:.1f} ms of frames"
    for name, chunk, target in (CHUNKED, CHUNK, row.target), (EVERY_STEP, 1, 1):
        if ours := figures.get(name):
            for other in (other for other in ("stock", "vla-eval") if other in figures):
                ratios = figures[other].step / ours.step, figures[other].episodes / ours.episodes
                yield _line(f"{other} / {name}", ratios, f"≥ {target}", min(ratios) >= target)
            if row.cameras:
                floor = stock.physics + stock.drawing / chunk
                ratios = ours.step / floor, ours.episodes / (steps * floor)
                yield _line(
                    f"{name} / floor", ratios, f"≤ {FLOOR_TARGET}", max(ratios) <= FLOOR_TARGET
                )


def agreement(work: Work, side: Figures, stock: Figures) -> str:
    """CALVIN's own reset keeps state of the episode before, so only its first is a yardstick."""
    leaky = work.settings.name == "calvin"
    moments = [m for m in side.states if m in stock.states and not (leaky and m[0])]
    words = []
    for what in ("states", "frames") if work.cameras else ("states",):
        same = sum(getattr(side, what)[m] == getattr(stock, what)[m] for m in moments)
        verdict = "equal stock's" if same == len(moments) else "DIFFER from stock's"
        words.append(f"{what} {verdict} ({same} of {len(moments)} the same)")
    return ", ".join(words)


def _line(name: str, ratios: tuple[float, float], target: str, met: bool) -> str:
    figures = f"{ratios[0]:.2f}× by steps, {ratios[1]:.2f}× with resets"
    return f"{name}: {figures} (target {target}: {'met' if met else 'MISSED'})"

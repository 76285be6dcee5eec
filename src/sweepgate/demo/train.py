"""Train the demo policy from the scripted teacher: `python -m sweepgate.demo.train`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.demo.examples import Examples, collect
from sweepgate.demo.network import Network
from sweepgate.demo.policy import colour_moments

FRAMES = 900
STAGES = (30, 200, 6000)  # the steps that are saved: a weak, a fair and a good checkpoint
BATCH = 64
RATE = 0.005  # at first; it falls in a straight line to 0
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's two betas


def train(examples: Examples, steps: int, seed: int) -> Iterator[tuple[float, Network]]:
    """Behaviour cloning with Adam. After each step: its batch's loss, and the network."""
    random = np.random.default_rng(seed)
    moments = np.array([colour_moments(image) for image in examples.images])
    network = Network(examples.states, random)
    means: dict[str, Array] = {name: 0 * value for name, value in network.parameters.items()}
    squares = dict(means)
    for step in range(1, steps + 1):
        batch = random.integers(len(moments), size=BATCH)
        loss, gradients = network.loss(
            moments[batch], examples.states[batch], examples.chunks[batch]
        )
        rate = RATE * (1 - (step - 1) / steps) * np.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
        for name, gradient in gradients.items():
            means[name] = MOMENTUM * means[name] + (1 - MOMENTUM) * gradient
            squares[name] = MEMORY * squares[name] + (1 - MEMORY) * gradient**2
            network.parameters[name] -= rate * means[name] / (np.sqrt(squares[name]) + 1e-10)
        yield loss, network


def save_stages(examples: Examples, folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run = train(examples.with_mirror_images(), max(STAGES), seed)
    for step, (loss, network) in enumerate(run, start=1):
        if step in STAGES:
            path = folder / f"step-{step}.npz"
            np.savez(path, allow_pickle=False, **network.weights())
            print(f"{path}: loss {loss:.4f}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m sweepgate.demo.train", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/demo-weights"), help="a folder")
    parser.add_argument("--frames", type=int, default=FRAMES, help="how many to collect")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if options.frames < 1 or options.seed < 0:
        parser.error("--frames counts from 1, and --seed from 0")
    save_stages(collect(options.frames, options.seed), options.out, options.seed)


if __name__ == "__main__":
    main()

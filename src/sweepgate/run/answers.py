"""A model's answers to a few stored observations, by which it is known again."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from sweepgate.base.files import atomic
from sweepgate.contracts.native import Array, Observation
from sweepgate.policies.host import pack, unpack
from sweepgate.rollout.fingerprint import processors
from sweepgate.rollout.probe import PolicyProbe

logger = logging.getLogger(__name__)

SEED = 0
ASKS = 3  # of a question: to measure the noise, and before an answer counts as another
NOISE_FACTOR = 3  # times the furthest that two answers to one question were apart
# Shares of the actions' size. One process differs from itself by the last bits at most, two loads
# may choose other kernels, and other processors may round bfloat16 otherwise at every layer.
LAST_BITS, KERNELS, PROCESSORS = 1e-3, 0.03, 0.25
# Rounding can tip a discrete action at one question, and on other processors at several.
FEWEST_OTHER, OTHER_ON_OTHER_PROCESSORS = 2, 0.5


def answer_of(probe: PolicyProbe, question: Observation, seed: int = SEED) -> Array | None:
    """None if it fails, which is for its episodes to show."""
    try:
        return probe.actions(question, seed)
    except (Exception, SystemExit) as error:
        logger.warning("A stored question got no answer: %s", error)
        return None


def gap(first: Array, second: Array) -> float:
    """The mean distance between two answers, over the rows that both have."""
    return float(np.abs(first[: len(second)] - second[: len(first)]).mean())


@dataclass(frozen=True)
class Answers:
    questions: list[Observation]  # as the simulator gave them
    answers: list[Array]
    noise: float  # between two answers under one seed
    seed_noise: float  # and under two, since other processors may draw other numbers from a seed
    processors: dict[str, str | None]
    weights: str | None  # the digest of those that a running server was said to hold

    @classmethod
    def take(
        cls, probe: PolicyProbe, questions: Sequence[Observation], weights: str | None
    ) -> "Answers":
        """Of the questions that get an answer."""
        rounds = [
            [answer_of(probe, each, seed) for each in questions]
            for seed in (*[SEED] * ASKS, SEED + 1)
        ]
        kept, answers, noise, seed_noise = [], [], 0.0, 0.0
        for question, (*same, reseeded) in zip(questions, zip(*rounds, strict=True), strict=True):
            if given := [answer for answer in same if answer is not None]:
                kept.append(question)
                answers.append(given[0])
                noise = max([noise, *(gap(given[0], answer) for answer in given)])
                seed_noise = max(seed_noise, 0 if reseeded is None else gap(given[0], reseeded))
        return cls(kept, answers, noise, max(noise, seed_noise), processors(), weights)

    @classmethod
    def load(cls, path: Path) -> "Answers | None":
        try:
            return cls(**unpack(zlib.decompress(path.read_bytes())))
        except (OSError, EOFError, zlib.error):
            return None

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(zlib.compress(pack(asdict(self)), 1))

    @property
    def size(self) -> float:
        return float(np.mean([np.abs(answer).mean() for answer in self.answers]))

    @property
    def repeat(self) -> bool:
        """Whether any change to the model would stand out from the noise."""
        return self.noise <= LAST_BITS * self.size

    def objection(self, probe: PolicyProbe, running: bool) -> str | None:
        """How the model answers otherwise now, if it does. `running`: in a server that stays up."""
        total, fewest, noise, rounding = len(self.answers), FEWEST_OTHER, self.noise, KERNELS
        if running:
            fewest, rounding = 1, LAST_BITS
        elif processors() != self.processors:
            fewest, noise, rounding = (
                int(OTHER_ON_OTHER_PROCESSORS * total),
                self.seed_noise,
                PROCESSORS,
            )
        tolerance, gaps = NOISE_FACTOR * noise + rounding * self.size, []
        for question, expected in zip(self.questions, self.answers, strict=True):
            seen = []
            for _ in range(ASKS):
                if (answer := answer_of(probe, question)) is None or gap(
                    answer, expected
                ) <= tolerance:
                    break
                seen.append(gap(answer, expected))
            if len(seen) == ASKS:
                gaps.append(min(seen))
        if len(gaps) < max(fewest, 1):
            return None
        return (
            f"it answers {len(gaps)} of {total} stored observations otherwise, "
            f"by up to {max(gaps):.2g}"
        )


def answers_path(history: Path, episodes_key: str) -> Path:
    return history / f"{episodes_key}.answers"

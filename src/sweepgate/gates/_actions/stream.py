"""What sets the actions of failures apart from those of successes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Actions, Array, Chunk
from sweepgate.contracts.poses import as_steps
from sweepgate.gates.finding import Finding, warning
from sweepgate.gates.sign_test import fisher
from sweepgate.rollout.record import Rollout

SIGNIFICANT = 0.001
IN_FAILURES, IN_SUCCESSES = 0.4, 0.1  # the least and the most share of them that show a sign
SATURATED = 0.9  # of the numbers that move the hand
JUMP, LEAST_JUMP = 4.0, 0.5  # times the change within chunks; and in strides
FEW_VALUES, MANY_NUMBERS = 12, 200  # of the motion: so few among so many are a coarse rounding
LATE, LATE_SHARE, LEAST_LATE = 0.9, 0.15, 5  # of the limit; of the successes; successes
OF_THE_POLICY = "They come from the policy or its server, not from the simulator"


def _steps(chunks: Sequence[Chunk], space: Actions) -> Array:
    return as_steps(Chunk(np.concatenate([c.actions for c in chunks]), chunks[0].absolute), space)


def is_zero(chunk: Chunk, space: Actions) -> bool:
    """A contract may have mapped the gripper's zero."""
    return not chunk.actions[:, space.motion].any() and not len(space.whole_numbers)


def _has_zeros(chunks: Sequence[Chunk], space: Actions) -> bool:
    return any(is_zero(chunk, space) for chunk in chunks)


def _has_constant(chunks: Sequence[Chunk], space: Actions) -> bool:
    """Other than zero or full speed."""
    low, high = (bound[space.motion] for bound in space.bounds)
    for chunk, after in zip(chunks, [*chunks[1:], None], strict=True):
        rows = chunk.actions[:, space.motion]
        if len(rows) == 1 and after is not None:
            rows = np.concatenate([rows, after.actions[:1, space.motion]])
        if (
            len(rows) > 1
            and (rows == rows[0]).all()
            and (rows[0] * (low < rows[0]) * (rows[0] < high)).any()
        ):
            return True
    return False


def _saturates(chunks: Sequence[Chunk], space: Actions) -> bool:
    steps = np.abs(_steps(chunks, space)[:, np.isin(space.motion, space.travel)])
    return bool(steps.size and np.mean(steps >= 1) > SATURATED)


def _jumps(chunks: Sequence[Chunk], space: Actions) -> bool:
    steps = _steps(chunks, space)
    changes = np.abs(np.diff(steps, axis=0)).max(axis=1, initial=0)
    lost = sum(len(chunk.actions) for chunk in chunks) - len(steps)  # to differences of targets
    borders = np.isin(
        np.arange(len(changes)), np.cumsum([len(c.actions) for c in chunks]) - 1 - lost
    )
    if borders.all() or not borders.any():
        return False
    return bool(changes[borders].mean() > max(JUMP * changes[~borders].mean(), LEAST_JUMP))


@dataclass(frozen=True)
class Sign:
    words: str
    shows: Callable[[Sequence[Chunk], Actions], bool]


ZEROS = Sign("a chunk of exact zeros, as from a fallback for an answer that failed", _has_zeros)
SIGNS = (
    ZEROS,
    Sign("one action repeated to the bit", _has_constant),
    Sign("actions that stay at the simulator's bounds", _saturates),
    Sign("jumps from one chunk to the next", _jumps),
)


def judge(
    rollouts: Sequence[Rollout], space: Actions, answers: Sequence[Chunk] = ()
) -> Iterator[Finding]:
    """Nothing, unless something stands out. `answers` are the first ones of other starts."""
    played = [each for each in rollouts if each.chunks and not each.error]
    won = [each for each in played if each.outcome == "success"]
    lost = [each for each in played if each.outcome == "failure"]
    if not len(space.motion):
        return
    if zeros := _judge_zeros(played, space, answers):
        yield zeros
        return
    if lost and _keeps_its_first_answer(played):
        yield warning(
            "The policy repeats its first answer for the whole episode.",
            "within each rollout every answer is the first one again, to the bit, though it "
            f"differs from start to start. {OF_THE_POLICY}",
            "see that it takes in each new observation, and the robot's state in it",
        )
        return
    if lost and (values := _few_values(played, space)):
        yield warning(
            "The policy's actions take very few distinct values.",
            f"its motion takes only {values} distinct values, and {len(lost)} of {len(played)} "
            f"rollouts fail. {OF_THE_POLICY}",
            "unless it was trained so, look for a rounding or a cast",
            evidence={"values": values},
        )
    if not (won and lost):
        return
    # A failure is longer, and so has more chance to show anything.
    queries = int(np.median([len(each.chunks) for each in won]))
    for sign in SIGNS:
        if (bad := sum(sign.shows(r.chunks[:queries], space) for r in lost)) < IN_FAILURES * len(
            lost
        ):
            continue
        good = sum(sign.shows(r.chunks[:queries], space) for r in won)
        if (
            good <= IN_SUCCESSES * len(won)
            and (p := fisher(bad, len(lost), good, len(won))) < SIGNIFICANT
        ):
            yield warning(
                "The failed episodes share an odd pattern in their actions.",
                f"{bad} of {len(lost)} failures show {sign.words}. Of {len(won)} successes, "
                f"{good} do (in the first {queries} queries of each; p = {p:.1g}). {OF_THE_POLICY}",
                "watch a failure with `sweepgate video`, and look at the policy's code for that "
                "pattern",
                evidence={"sign": sign.words, "p": p},
            )
            return


def _judge_zeros(
    played: Sequence[Rollout], space: Actions, answers: Sequence[Chunk]
) -> Finding | None:
    """A network never answers exact zeros, and a script only while it waits with a purpose:
    so these leave the gripper neither open nor closed, or come as a rollout's first answer."""
    chunks = [*(chunk for each in played for chunk in each.chunks), *answers]
    firsts = [is_zero(c, space) for c in (*(each.chunks[0] for each in played), *answers)]
    limp = [is_zero(c, space) and (np.abs(space.closure(c.actions)) < 0.5).any() for c in chunks]
    if all(is_zero(chunk, space) for chunk in chunks):
        return None
    if any(limp):
        seen = f"{sum(limp)} of {len(chunks)} answers are"
    elif any(firsts) and not all(firsts) and space.is_robot:
        seen = f"the first answer from {sum(firsts)} of {len(firsts)} starts is"
    else:
        return None
    struck = [each.outcome for each in played if _has_zeros(each.chunks, space)]
    cost = f"; {struck.count('failure')} of the {len(struck)} rollouts with one fail" * bool(struck)
    return warning(
        "The policy sometimes answers with nothing but zeros.",
        f"{seen} a chunk of exact zeros, and the others are not{cost}. {OF_THE_POLICY}",
        "look for a fallback that hides an error, such as an answer that could not be decoded",
        evidence={"sign": ZEROS.words},
    )


def _keeps_its_first_answer(played: Sequence[Rollout]) -> bool:
    firsts = [{chunk.actions[0].tobytes() for chunk in each.chunks} for each in played]
    kept = all(len(own) == 1 and len(r.chunks) > 2 for own, r in zip(firsts, played, strict=True))
    return kept and len(set().union(*firsts)) > 1


def _few_values(played: Sequence[Rollout], space: Actions) -> int | None:
    columns = space.displacements
    values = np.concatenate([c.actions[:, columns].ravel() for r in played for c in r.chunks])
    distinct = len(np.unique(values))
    return (
        distinct
        if space.is_robot and len(values) >= MANY_NUMBERS and 2 < distinct <= FEW_VALUES
        else None
    )


def judge_time_outs(rollouts: Sequence[Rollout]) -> Iterator[Finding]:
    """Successes that crowd against the step limit mean that more lie just behind it."""
    limit = max((each.steps for each in rollouts), default=0)
    cut = sum(each.outcome == "failure" and each.steps == limit for each in rollouts)
    lengths = np.array([each.steps for each in rollouts if each.outcome == "success"])
    late = int(np.sum((lengths > LATE * limit) & (lengths < limit)))
    if cut >= LEAST_LATE and late >= max(LEAST_LATE, LATE_SHARE * len(lengths)):
        yield warning(
            "Many successes come just before the step limit.",
            f"{late} of {len(lengths)} successes come in the last tenth of the {limit} steps "
            f"allowed, and {cut} failures end there, so the score depends on the step limit",
            "state the limit beside the score, and compare only at the same `max_steps`",
            evidence={"late": late, "cut": cut},
        )

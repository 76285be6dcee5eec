"""Whether a policy answers an earlier observation than the one that it was given."""

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.contracts.native import Array
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.moments import moments_of
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.workers import heartbeat
from sweepgate.run.answers import gap

MAX_LAG, QUERIES = 4, 20
NEARER = 4  # times, to the answers that are due at one lag than at any other


def lag_of(context: Context) -> int | None:
    """In queries. An observation's due answer is the one that it gets when it is given again and
    again. They come shuffled, so that a policy that plans ahead does not seem to be late."""
    moments, probe = moments_of(context), context.probe()
    order = np.random.default_rng(0).integers(len(moments), size=QUERIES)

    def answers(numbers: list[int]) -> list[Array]:
        heartbeat()
        probe.policy.reset(GATE_SEED)
        outputs = (probe.policy.act(probe.served(moments[n])) for n in numbers)
        return [probe.chunk(output).actions.copy() for output in outputs]

    try:
        given = answers(order.tolist())
        due = [answers([n] * (MAX_LAG + 1))[-1] for n in range(len(moments))]
    except (Exception, SystemExit) as error:
        context.evaluator.close()
        raise NoAnswer(describe(error)) from error
    gaps = [
        np.mean([gap(given[n], due[order[n - lag]]) for n in range(MAX_LAG, QUERIES)])
        for lag in range(MAX_LAG + 1)
    ]
    best, second, *_ = np.argsort(gaps, kind="stable")
    return int(best) if best and NEARER * gaps[best] < gaps[second] else None

"""What the lag and the rate of the data mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from math import isclose

import numpy as np

from sweepgate.benchmarks.base import DataHabits
from sweepgate.gates._dataset.fitting import CLOSE
from sweepgate.gates._dataset.motion import STATES, Motion
from sweepgate.gates._dataset.survey import Sampled
from sweepgate.gates.finding import Finding, fault, untested, warning

CLEARLY = 0.65  # a shift must leave at most this share of what is unexplained without it
PERHAPS = 0.85
SAME_RATE = 0.05
EVEN = 0.9  # the share of a clock's steps that are equal, if it shows the rate


def judge_lag(motion: Motion, habits: DataHabits) -> Finding:
    evidence = asdict(motion)
    if not motion.episodes:
        message = (
            "lag was not checked: that needs episodes of some length with the robot's state, "
            "actions of the simulator's size, and a benchmark that describes its arms"
        )
        return Finding("skipped", message)
    if not motion.fits:
        return untested(
            "It is not known whether the data's observations and actions are in step.",
            f"no stored column moves as our arm does under the actions of {motion.episodes} "
            "episodes, so lag cannot be told: the actions are normalised or absolute, steps were "
            "dropped without playing the rest again, or the states are of other episodes",
            "to have that checked, give the data that it was made from as `teacher.source`",
            evidence=evidence,
        )
    if motion.stretch != 1:
        return Finding("skipped", "lag was not checked, since the rate is another")
    shifted = {
        key: fit
        for key, fit in motion.fits.items()
        if fit.lead and fit.residual < min(CLEARLY * fit.unshifted, CLOSE)
    }
    key, best = min((shifted or motion.fits).items(), key=lambda item: item[1].residual)
    if motion.rescaled:
        # Without the units to go by, a column that follows at once outweighs one that lags.
        key, best = min(motion.fits.items(), key=lambda item: item[1].residual)
        return warning(
            "The data's actions or states are on another scale than the simulator's.",
            f"{key} follows the actions, but moves {best.gain:.2g} times as far as our arm"
            + (f"; it also seems to be {lag_words(best.lead)}" if key in shifted else ""),
            "if one of them is rescaled, undo that in the contract; or else check the control rate",
            evidence=evidence,
        )
    if not shifted and best.residual < PERHAPS * best.unshifted:
        return untested(
            "The data's observations may be out of step with its actions.",
            f"{key} may be {lag_words(best.lead)}, but {motion.episodes} episodes from other "
            "starts do not show it clearly",
            "give the data that it was made from as teacher.source",
            evidence=evidence,
        )
    if not shifted:
        message = (
            f"{', '.join(motion.fits)}: in step with the actions in {motion.episodes} episodes"
        )
        return Finding("pass", message, evidence=evidence)
    measure = (
        f"{best.unshifted:.0%} of the motion is unexplained as stored, and {best.residual:.0%} "
        "once shifted"
    )
    leads = {key: fit.lead for key, fit in shifted.items()}
    return lagging(leads, best.lead, measure, habits, evidence)


def lagging(
    leads: Mapping[str, int],
    lead: int,
    measure: str,
    habits: DataHabits,
    evidence: Mapping[str, object],
) -> Finding:
    keys = ", ".join(key for key in leads if leads[key] == lead)
    seen = f"{keys}: the observations are {lag_words(lead)} ({measure})"
    if set(leads.values()) == {habits.lead} and STATES not in leads:
        return warning(
            "The data's observations are ahead of its actions.",
            f"{seen}, as in the benchmark's published data",
            "regenerate it to pair them rightly",
            evidence=evidence,
        )
    meaning = "that it produced" if lead == 1 else "of another step"
    return fault(
        "The data's observations are out of step with its actions.",
        f"{seen}, so each action is stored beside the observation {meaning}",
        "pair it with the one that it was chosen from",
        evidence=evidence,
    )


def lag_words(lead: int) -> str:
    steps = f"{abs(lead)} step{'s' * (abs(lead) > 1)}"
    return f"{steps} {'ahead of' if lead > 0 else 'behind'} the actions"


def clock_rate(sample: Sequence[Sampled]) -> float | None:
    """From the time in simulator states, unless a filter has made the steps unequal."""
    clocks = [e.observations.states[:, 0] for e in sample if e.observations.states is not None]
    ticks = np.concatenate([[], *map(np.diff, clocks)])
    if not len(ticks) or not (tick := float(np.median(ticks))) > 0:
        return None
    return 1 / tick if np.isclose(ticks, tick, rtol=0.01, atol=0).mean() > EVEN else None


def judge_rate(
    ours: float | None,
    stated: Sequence[float],
    clock: float | None,
    motion: Motion,
    habits: DataHabits,
) -> Iterator[Finding]:
    evidence = {"simulator_hz": ours, "stated_hz": stated, "clock_hz": clock}
    fix = "a policy trained on it moves at the wrong speed; record or regenerate it at our rate"
    if ours is None:
        if motion.stretch != 1:
            seen = f"a step of the data moves the arm as {motion.stretch:.2g} of the simulator's do"
            yield fault(
                "The data was recorded at another control rate than the simulator's.",
                seen,
                fix,
                evidence=evidence,
            )
        return
    recorded, how = clock, "the clock in its states"
    if clock is None and motion.fits and not motion.rescaled:
        recorded, how = ours / motion.stretch, "how far its actions move the arm"
    evidence["recorded_hz"] = recorded
    wrong = next((rate for rate in stated if not isclose(rate, ours, rel_tol=SAME_RATE)), None)
    if recorded is not None and not isclose(recorded, ours, rel_tol=SAME_RATE):
        yield fault(
            "The data was recorded at another control rate than the simulator's.",
            f"by {how}, the data has a control rate of {recorded:.3g} Hz, and the simulator runs "
            f"at {ours:g} Hz",
            fix,
            evidence=evidence,
        )
    elif wrong is not None and recorded is None:
        yield untested(
            "The data states another control rate than the simulator's.",
            f"the data states a control rate of {wrong:g} Hz and the simulator runs at {ours:g} "
            "Hz, and the true rate could not be measured",
            "check which it is",
            evidence=evidence,
        )
    elif wrong is not None:
        seen = (
            f"the data states {wrong:g} Hz as its control rate, but by {how} it was recorded at "
            f"{ours:g} Hz, as the simulator runs"
        )
        if wrong == habits.stated_hz and clock is None:
            yield warning(
                "The data is labelled with a wrong control rate.",
                f"{seen}; published copies say the same",
                "let nothing follow that label",
                evidence=evidence,
            )
        else:
            yield fault(
                "The data is labelled with a wrong control rate.",
                f"{seen}: whatever follows the label runs at the wrong speed",
                f"state {ours:g} Hz",
                evidence=evidence,
            )
    elif recorded is not None:
        yield Finding("pass", f"by {how}, the data is at {ours:g} Hz too", evidence=evidence)

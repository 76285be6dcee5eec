"""Where there is no teacher, short episodes that follow the reward uphill stand in for one.

They show which way a policy should set out, and nothing of grasping. So a fit to them only
proposes: rollouts have to speak for each of its edits.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np

from sweepgate.benchmarks import base
from sweepgate.benchmarks.stand_in import advance, steps_to_restore
from sweepgate.contracts.native import Array, Chunk
from sweepgate.rollout.history import ReplayedEpisode
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import heartbeat

COST = 12  # in rollouts of the full step limit, for all the trial steps
STARTS, LONGEST, SHORTEST = 4, 9, 3  # episodes, and their steps
COASTING = 3  # steps for which a trial is followed, where an action may be a force
FAINT = 0.05  # of the steepest slope: a part with less is held still
GAIN = 1.5  # strides along the steepest column, at the steepest place so far
SLACK = 2.5  # a sound policy is within this factor of that speed
ASTRAY = 5  # of the policy's own steps, after which every other episode begins


def climb(runner: Runner, lost: Sequence[ReplayedEpisode]) -> list[ReplayedEpisode]:
    """From the starts of these failures, and from where the policy had gone astray in them.

    Empty where the reward has no slope. The runner's count of rollouts pays for the steps.
    """
    space = runner.benchmark.conventions.actions
    if runner.isolate or len(space.whole_numbers) or not runner.simulator.resumes:
        return []
    climber, episodes = _Climber(runner), list[ReplayedEpisode]()
    limit, lost = max(len(failure.actions) for failure in lost), lost[:STARTS]
    for number, failure in enumerate(lost):
        start = climber.begin(failure, min(ASTRAY, len(failure.actions) - 1) * (number % 2))
        actions = climber.actions(failure.subtask, COST * limit * (number + 1) // len(lost))
        if len(actions) >= SHORTEST:
            episodes.append(ReplayedEpisode(start, failure.subtask, (Chunk(np.array(actions)),)))
        elif not episodes:
            break
    runner.rollouts += ceil(climber.steps / limit)
    return episodes


class _Climber:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._space = runner, runner.benchmark.conventions.actions
        forces = any(not part.is_target for part in self._space.of("vector"))
        self._coasting, self.steps = COASTING * forces, 0

    def begin(self, failure: ReplayedEpisode, steps: int) -> base.Snapshot:
        self._runner.go_to(failure.start)
        self._runner.simulator.begin(failure.subtask)
        for action in failure.actions[:steps]:
            self._step(action, failure.chunks[0].absolute)
        return self._runner.simulator.snapshot()

    def actions(self, subtask: base.Subtask, budget: int) -> list[Array]:
        """`budget`: the count of steps at which it stops."""
        runner, space, actions = self._runner, self._space, list[Array]()
        steepest = dict.fromkeys(space.parts, 0.0)
        while len(actions) < LONGEST:
            here, hold = runner.simulator.snapshot(), runner.hold()
            trial = 1 + self._coasting + steps_to_restore(here)
            if self.steps + (2 * len(space.motion) + 1) * trial > budget:
                break
            slopes, strides = np.zeros(space.dim), np.diag(space.stride)
            for column in space.motion:
                up, down = (
                    self._earned(subtask, here, hold + s * strides[column]) for s in (1, -1)
                )
                slopes[column] = up - down
            if not np.isfinite(slopes).all() or not slopes.any():
                break
            for part in space.parts:
                steepest[part] = max(steepest[part], np.abs(slopes[space.columns(part)]).max())
            floor = FAINT * max(steepest.values())
            sizes = [steepest[p] if steepest[p] > floor else np.inf for p in space.parts]
            shares = slopes / np.repeat(sizes, [part.size for part in space.parts])
            actions.append(np.clip(hold + GAIN * shares * space.stride, *space.bounds))
            step = self._step(actions[-1])
            if step.ended or runner.simulator.succeeded():
                break
        return actions

    def _earned(self, subtask: base.Subtask, here: base.Snapshot, action: Array) -> float:
        """The last reward after this action and the coasting. The simulator is put back."""
        step = self._step(np.clip(action, *self._space.bounds))
        for _ in range(self._coasting):
            if not step.ended:
                step = self._step(self._runner.hold())
        self._runner.go_to(here)
        self._runner.simulator.begin(subtask)
        self.steps += steps_to_restore(here)
        return step.reward or 0.0

    def _step(self, action: Array, absolute: bool = False) -> base.Step:
        self.steps += 1
        heartbeat()
        return advance(self._runner.simulator, action, absolute) or base.Step()

"""`env.step` without its waste, and with the same bits.

In each of 25 substeps robosuite runs MuJoCo's forward pass three times, looks its indices up by
name and polls every sensor. One pass, split round the controller, gives the same numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco.frames import MOMENT
from sweepgate.benchmarks._mujoco.releases import numbers_of
from sweepgate.contracts.native import Array

KNOWN_ROBOSUITE = ("1.4.0", "1.4.1")  # they step and control alike
# In 3.3.2 each forward pass still moves the solver's warm start, so leaving one out shows.
OLDEST_MUJOCO = (3, 3, 7)


def can_step_fast(env: Any) -> bool:
    """Whether the environment is one that `Stepper` reproduces exactly."""
    import mujoco
    import robosuite

    if robosuite.__version__ not in KNOWN_ROBOSUITE:
        return False
    from robosuite.controllers import OperationalSpaceController
    from robosuite.models.grippers import PandaGripper
    from robosuite.utils.observables import NO_DELAY

    robot = env.robots[0]
    osc = robot.controller
    return (
        numbers_of(mujoco.mj_versionString()) >= OLDEST_MUJOCO
        and env.sim.model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER
        and len(env.robots) == 1
        and type(robot.gripper) is PandaGripper
        and type(osc) is OperationalSpaceController
        and (osc.impedance_mode, osc.use_ori, osc.uncoupling) == ("fixed", True, True)
        and osc.interpolator_pos is osc.interpolator_ori is None
        and osc.qpos_index == osc.qvel_index == robot._ref_joint_actuator_indexes == [*range(7)]
        and robot._ref_joint_gripper_actuator_indexes == [7, 8]
        and all(
            observable._delayer is NO_DELAY
            and observable._sampling_timestep == env.control_timestep
            for observable in env._observables.values()
        )
    )


class Stepper:
    """It keeps no state of its own, so stock steps, resets and restores can come in between."""

    def __init__(self, env: Any) -> None:
        import mujoco

        from sweepgate.benchmarks._mujoco.osc import control

        self._mujoco, self._control, self._env = mujoco, control, env
        self._model, self._data = env.sim.model._model, env.sim.data._data
        self._site = env.robots[0].eef_site_id
        self._jacobian = np.zeros((6, self._model.nv))
        self._inertia = np.zeros((self._model.nv, self._model.nv))

    @property
    def ready(self) -> bool:
        """Not just after a reset: the controller then acts on what it read during the reset."""
        return bool(self._env.robots[0].controller.new_update)

    def step(self, action: Array) -> None:
        mujoco, model, data, env = self._mujoco, self._model, self._data, self._env
        osc, gripper = env.robots[0].controller, env.robots[0].gripper
        if action.shape != (env.action_dim,):
            raise ValueError(f"the action has shape {action.shape}; expected ({env.action_dim},)")
        site, axes = data.site_xpos[self._site], data.site_xmat[self._site].reshape(3, 3)
        mujoco.mj_step1(model, data)
        osc.ee_pos, osc.ee_ori_mat, osc.new_update = site.copy(), axes.copy(), False
        osc.set_goal(action[:6])
        osc.new_update = True
        gripper.current_action = np.ones(2) * gripper.current_action
        arguments: tuple[Any, ...] = (
            *(data.ctrl, data.qpos, data.qvel, data.qfrc_bias, site, axes),
            *(self._jacobian, self._inertia, gripper.current_action),
            gripper.speed * float(np.sign(action[6])),
            # Absolute goals come in the action's float type; one type means one compilation.
            *(np.array(goal, np.float64, order="C") for goal in (osc.goal_pos, osc.goal_ori)),
            *(osc.initial_joint, osc.kp, osc.kd, model.actuator_ctrlrange),
        )
        linear, angular, packed = self._jacobian[:3], self._jacobian[3:], data.qM
        for substep, sampled in enumerate(self._advance_clock()):
            if substep:
                mujoco.mj_step1(model, data)
            mujoco.mj_jacSite(model, data, linear, angular, self._site)
            mujoco.mj_fullM(model, self._inertia, packed)
            self._control(*arguments)
            mujoco.mj_step2(model, data)
            if sampled:
                self._sample()
        env.timestep += 1
        env.cur_time += env.control_timestep

    def _advance_clock(self) -> list[bool]:
        """Run the observables' timers through a step: for each substep, whether they sample.

        They all tick together. Which substep it is depends on how the episode was started.
        """
        env = self._env
        clock, period = env._observables[MOMENT], env.control_timestep
        elapsed, sampled, due = clock._time_since_last_sample, clock._sampled, []
        for _ in range(int(period / env.model_timestep)):
            elapsed += env.model_timestep
            due.append(not sampled)
            sampled = elapsed < period
            elapsed %= period
        for observable in env._observables.values():
            observable._time_since_last_sample, observable._sampled = elapsed, sampled
        return due

    def _sample(self) -> None:
        cache = self._env._obs_cache
        for name, observable in self._env._observables.items():
            if observable._enabled:
                value = np.array(
                    observable._filter(observable._corrupter(observable._sensor(cache)))
                )
                observable._current_observed_value = value[0] if value.shape == (1,) else value
                cache[name] = np.array(observable._current_observed_value)

"""ManiSkill through sweepgate, against a plain loop that makes a new environment for each episode.

    MANISKILL_PYTHON=... PYTHONPATH=tests python perf/maniskill.py

Outcomes, step counts and all that the policy is shown have to be equal. The speed is that of a
policy with a camera and chunks of 8, in CPU time of all processes, from the second episode on.
"""

import psutil
from maniskill_support import MOVING, our_loop, stock_loop

TASKS = {"PickCube-v1": 50, "StackCube-v1": 80, "PushCube-v1": 50, "TwoRobotPickCube-v1": 100}
STARTS, TIMED = 20, 11


def cpu():
    us = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (us, *us.children(recursive=True)))


def main():
    for task, limit in TASKS.items():
        theirs = [row[:3] for row in stock_loop(task, STARTS, limit, MOVING)]
        ours = list(our_loop(task, STARTS, limit, MOVING))
        equal = sum(a == b for a, b in zip(ours, theirs, strict=True))
        print(f"{task}: {equal} of {STARTS} equal; {sum(r[0] for r in ours)} succeed", flush=True)
    arguments = "PickCube-v1", TIMED, 50, MOVING | {"obs_mode": "state_dict+rgb"}
    theirs = stock_loop(*arguments)
    ours, times = zip(*((row, cpu()) for row in our_loop(*arguments)), strict=True)
    old, new = sum(row[3] for row in theirs[1:]), times[-1] - times[0]
    same = list(ours) == [row[:3] for row in theirs]
    print(f"with a camera: {old:.1f} s against {new:.1f} s, {old / new:.1f}×; equal: {same}")


if __name__ == "__main__":
    main()

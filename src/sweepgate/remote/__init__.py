"""A benchmark in an environment of its own: another interpreter, or a container.

`host.py` runs the adapter there, and `benchmark.py` stands for it here. This file is imported on
both sides, so it is empty.
"""

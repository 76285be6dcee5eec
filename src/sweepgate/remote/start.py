"""The script that the benchmark's interpreter runs. Of our environment it gets sweepgate alone."""

import importlib.util
import os
import sys

OLDEST_PYTHON = (3, 8)

if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("this is Python {}.{}; a benchmark needs 3.8 or later".format(*sys.version_info))
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != here]
    spec = importlib.util.spec_from_file_location(
        "sweepgate", os.path.join(os.path.dirname(here), "__init__.py")
    )
    assert spec is not None and spec.loader is not None
    sys.modules["sweepgate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["sweepgate"])
    importlib.import_module("sweepgate.remote.host").serve()

"""Starts the recorder in each Python process of a server, then runs the site's own hook."""

import os
import sys


def _start() -> None:
    import importlib.machinery
    import importlib.util

    import sweepgate_recorder

    if "SWEEPGATE_NOTES" in os.environ:
        sweepgate_recorder.record_process(*os.environ["SWEEPGATE_NOTES"].split(os.pathsep))
    here = os.path.dirname(__file__)
    others = [folder for folder in sys.path if folder != here]
    theirs = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if theirs and theirs.loader:
        theirs.loader.exec_module(importlib.util.module_from_spec(theirs))


_start()

"""Running the head's code before the first job and after the last.

Snakemake ignores a module's `onstart`, `onsuccess` and `onerror`, and keeps only the last that the
main Snakefile defines. So the head's are added once every Snakefile has been read.
"""

from collections.abc import Callable
from functools import partial
from typing import Any


def attach(workflow: Any, start: Callable[[], None], finish: Callable[[bool], None]) -> None:
    """`finish` learns whether a job failed. It comes last, since it may end the process."""
    execute = workflow.execute

    def before(theirs: Callable[[Any], None], log: Any) -> None:
        start()
        theirs(log)

    def after(theirs: Callable[[Any], None], failed: bool, log: Any) -> None:
        try:
            theirs(log)
        finally:
            finish(failed)

    def execute_with_hooks(*arguments: Any, **keywords: Any) -> Any:
        workflow._onstart = partial(before, workflow._onstart)
        workflow._onsuccess = partial(after, workflow._onsuccess, False)
        workflow._onerror = partial(after, workflow._onerror, True)
        return execute(*arguments, **keywords)

    workflow.execute = execute_with_hooks

"""Settings on which the verdicts of several gates depend, for `Gate.inputs`."""

from sweepgate.run.run import Run


def teacher(run: Run, checkpoint: str) -> object:
    return run.keys.teacher


def export(run: Run, checkpoint: str) -> object:
    return run.keys.export


def cameras(run: Run, checkpoint: str) -> object:
    return run.campaign.benchmark.cameras


def expect(run: Run, checkpoint: str) -> object:
    return run.campaign.checkpoints[checkpoint].expect


def cores(run: Run, checkpoint: str) -> object:
    return run.campaign.sweep.cores


def anchor(run: Run, checkpoint: str) -> object:
    """With the step, which picks the epoch of a CALVIN anchor."""
    digest = run.keys.checkpoints[checkpoint].anchor
    return digest and (digest, run.campaign.checkpoints[checkpoint].step)

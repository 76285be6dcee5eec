"""What each kind of job asks of the cluster."""

from sweepgate.campaign.model import SweepSettings

BASE_MEM_MB = 4000
SIMULATOR_MEM_MB = 4000  # twice what a LIBERO worker takes
CPU_JOB_MEM_MB = BASE_MEM_MB + SIMULATOR_MEM_MB
CPU_JOB_MINUTES = 30


def sweep_mem_mb(sweep: SweepSettings) -> int:
    return sweep.mem_mb or BASE_MEM_MB + SIMULATOR_MEM_MB * sweep.cores

# Snakemake's official SLURM plugin. docs/clusters.md says how to add an account and a partition.
executor: slurm
jobs: 100
latency-wait: 60
# With sacct, the plugin hangs after a scancel, and wherever there is no accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 2

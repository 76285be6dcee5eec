# Snakemake's official SLURM plugin. docs/reference/clusters.md says how to add an account and a partition.
executor: slurm
jobs: 100
retries: 3
latency-wait: 60
scheduler: greedy  # all shards are alike, so there is nothing for a solver to gain
slurm-requeue: true
slurm-pass-command-as-script: true  # `sbatch --wrap` has the job's command read by one more shell
# With sacct, the plugin hangs after a scancel, and wherever there is no accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 2

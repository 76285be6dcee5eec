# Job arrays, through submitit. docs/reference/clusters.md says how to add an account and a partition.
executor: submitit
submitit-parallelism: 100  # jobs that run at once
jobs: unlimited  # the executor has to see every shard to pack them into arrays
retries: 3
latency-wait: 60
# Snakemake's choice of jobs takes quadratic time, so it hands them over by the thousand.
scheduler: greedy
scheduler-subsample: 1000
max-jobs-per-timespan: 1000/1s

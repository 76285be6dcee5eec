"""What the Snakemake rules call, and the executors that run them on a cluster."""

"""Getting jobs onto a SLURM cluster, with either executor."""

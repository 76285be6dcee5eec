"""The sweep: which episodes are missing, and running them in shards."""

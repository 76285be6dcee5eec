"""What the benchmarks built on robosuite share. No module here imports it before it is used."""

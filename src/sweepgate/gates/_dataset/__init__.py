"""The controls of the gate `dataset`."""

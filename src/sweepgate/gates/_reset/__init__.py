"""The parts of the `reset_fidelity` gate."""

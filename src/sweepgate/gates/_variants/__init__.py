"""The parts of the `variants` gate."""

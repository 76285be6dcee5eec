"""The parts of the `smoke` gate."""

"""The parts of the `anchor` gate."""

"""What the `contract` gate measures with."""

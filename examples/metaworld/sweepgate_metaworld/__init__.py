"""Meta-World as a sweepgate benchmark."""

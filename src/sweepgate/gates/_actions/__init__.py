"""What the gate `actions` looks for."""

"""Teachers: choosing their episodes, and reading what a training pipeline kept of them."""

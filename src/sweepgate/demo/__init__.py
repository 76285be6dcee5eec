"""A small policy for robosuite's Lift, with its weights and its training."""

"""Policies, and the places where they run."""

"""Gated evaluation of robot policies."""

"""Contracts: the conventions that a checkpoint was trained with, and how to serve them."""

"""Noting what a policy or a plug-in uses. The folder goes on a server's PYTHONPATH as it is."""

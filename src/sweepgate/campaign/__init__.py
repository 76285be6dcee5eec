"""The campaign file: its model and its reader."""

"""A run: one start of the workflow, with the content keys of all that it depends on."""

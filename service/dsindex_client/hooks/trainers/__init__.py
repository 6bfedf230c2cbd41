"""A file for each trainer whose own modules are patched."""

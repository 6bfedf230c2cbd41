"""What the layer can't do by itself: a file for each trainer whose own modules are patched."""

"""What sd-scripts and musubi-tuner have in common, being of one author. It is no trainer itself."""

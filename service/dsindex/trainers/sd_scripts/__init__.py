"""kohya-ss/sd-scripts."""

"""A package for each trainer. `base.py` says what is in one, and `registry.py` loads them."""

# The first is the default.
PACKAGES = ("musubi", "sd_scripts", "ai_toolkit", "diffusion_pipe", "onetrainer", "simpletuner")

"""tdrussell/diffusion-pipe."""

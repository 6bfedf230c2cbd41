"""bghira/SimpleTuner."""

"""Nerogar/OneTrainer."""

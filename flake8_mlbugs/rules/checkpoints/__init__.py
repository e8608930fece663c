"""Checkpoints, resuming, the best model so far, and copies of a model."""

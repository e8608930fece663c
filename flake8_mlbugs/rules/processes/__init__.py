"""Training on several processes, and the workers of a loader."""

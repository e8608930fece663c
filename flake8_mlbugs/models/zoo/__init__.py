"""Libraries of ready-made PyTorch models and layers."""

"""Language models: labels, padding, masks and chat templates."""

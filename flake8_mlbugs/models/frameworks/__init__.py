"""Training frameworks: what they do for the user, and the hooks that they call."""

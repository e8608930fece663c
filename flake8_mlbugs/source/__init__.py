"""Finds and parses the user's other modules."""

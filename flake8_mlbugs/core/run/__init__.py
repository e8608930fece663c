"""Runs statements and expressions."""

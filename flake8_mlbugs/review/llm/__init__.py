"""Tier 2: a language model reads the runs of a project. Most of it needs the `llm` extra."""

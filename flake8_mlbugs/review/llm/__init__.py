"""Tier 2: a language model reads the code. Only `client`, `answer` and `redaction` need the `llm` extra."""

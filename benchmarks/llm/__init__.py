"""What the LLM tier sends, and what a model makes of it."""

"""The configs that a project ships, read as data. No resolver, tag or Python config is run."""

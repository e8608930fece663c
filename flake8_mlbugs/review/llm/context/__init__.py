"""What a model is shown: the code that runs reach, and what tier 1 knows of it, packed into requests."""

"""Scores that are counted, ordered or scaled wrongly, and tables that are put together wrongly."""

"""Results that are kept on disk from one run to the next. Nothing here imports the analysis."""

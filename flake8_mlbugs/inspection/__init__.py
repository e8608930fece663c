"""What the analysis knows of a file beyond its findings: the shapes and other facts of its values."""

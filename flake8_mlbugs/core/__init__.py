"""The abstract interpreter. It knows Python, and no ML library."""

"""Frames and series. What these operations do to rows and columns is in `analysis/lineage`."""

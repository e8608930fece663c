"""What one run of a project reaches, and what the analysis knows of it, as plain data."""

from flake8_mlbugs.engine.reach.records import KINDS, Deed, Fact, Part, Piece, Proof, Run
from flake8_mlbugs.engine.reach.runs import run_of, whole_file

__all__ = ["KINDS", "Deed", "Fact", "Part", "Piece", "Proof", "Run", "run_of", "whole_file"]
